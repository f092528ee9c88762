"""Record and verdicts to terminal, HTML, Markdown, CSV and JUnit."""
