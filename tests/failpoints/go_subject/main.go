// The Go twin of python_subject.py, on the real gofail runtime.
// Each line of input names a site to hit; the result is printed as JSON.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"

	gofail "go.etcd.io/gofail/runtime"
)

func main() {
	sites := map[string]*gofail.Failpoint{
		"beta":  gofail.NewFailpoint("beta"),
		"alpha": gofail.NewFailpoint("alpha"),
	}
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		// The error only says that no value was returned, as nil does.
		value, _ := sites[input.Text()].Acquire()
		if value == (struct{}{}) {
			value = true // a bare return
		}
		encoded, err := json.Marshal(value)
		if err != nil {
			panic(err)
		}
		fmt.Printf("result %s\n", encoded)
	}
}
