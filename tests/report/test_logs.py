from stress.report.logs import lines_around


def around(tmp_path, moment, **logs):
    for name, text in logs.items():
        (tmp_path / f"{name}.log").write_bytes(text)
    (lines,) = lines_around(sorted(tmp_path.iterdir()), 60, [moment])
    return [(round(line.t, 3), line.source, line.text) for line in lines]


def test_logs_are_merged_on_the_scenarios_clock_whatever_their_zone(tmp_path):
    a = b"no time yet\n1970-01-01T00:01:05.250000001Z panic \xff\n  in main\n"
    b = b"1970-01-01T02:01:04+02:00 earlier\n1970-01-01T00:01:59Z far later\n"
    assert around(tmp_path, 5, a=a, b=b) == [
        (4, "b", "earlier"),
        (5.25, "a", "panic \ufffd"),
        (5.25, "a", "  in main"),
    ]


def test_a_chatty_log_gives_its_nearest_lines_and_crowds_out_no_other(tmp_path):
    chatty = b"".join(b"1970-01-01T00:01:05.%03dZ %s\n" % (n, b"x" * 999) for n in range(999))
    lines = around(tmp_path, 5.5005, chatty=chatty, quiet=b"1970-01-01T00:01:00Z once\n")
    assert lines[0] == (0, "quiet", "once")
    assert (lines[1][0], lines[-1][0]) == (5.493, 5.504)
    assert len(lines[1][2]) < 700
