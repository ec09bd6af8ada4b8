// Command reference renders templates with Go's text/template and Sprig, for the differential run and the benchmark.
//
// It reads one case per line as JSON, and answers each with a line. Run it with TZ=UTC.
package main

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"os"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

type request struct {
	Template string            `json:"template"`
	Data     map[string][]byte `json:"data_b64"`
	// How often to repeat the work for timing; zero for no timing.
	Rounds int `json:"rounds"`
}

type answer struct {
	Output *[]byte `json:"output_b64"`
	Error  string  `json:"error"`
	// The template calls a function that Sprig lacks.
	Unsupported bool `json:"unsupported"`
	// Nanoseconds per round: with the template already parsed, and parsing it each time as ESO does.
	Cached  float64 `json:"cached_ns"`
	Parsing float64 `json:"parsing_ns"`
}

var functions = sprig.TxtFuncMap()

func parse(text string) (*template.Template, error) {
	return template.New("out").Option("missingkey=error").Funcs(functions).Parse(text)
}

func execute(parsed *template.Template, data map[string][]byte) ([]byte, error) {
	dot := make(map[string]string, len(data))
	for key, value := range data {
		dot[key] = string(value)
	}
	out := bytes.NewBuffer([]byte{})
	err := parsed.Execute(out, dot)
	return out.Bytes(), err
}

func timed(rounds int, work func()) float64 {
	start := time.Now()
	for range rounds {
		work()
	}
	return float64(time.Since(start)) / float64(max(rounds, 1))
}

func render(r request) answer {
	parsed, err := parse(r.Template)
	if err != nil {
		return answer{Error: err.Error(), Unsupported: strings.HasSuffix(err.Error(), `" not defined`)}
	}
	output, err := execute(parsed, r.Data)
	if err != nil {
		return answer{Error: err.Error()}
	}
	return answer{
		Output: &output,
		Cached: timed(r.Rounds, func() { execute(parsed, r.Data) }),
		Parsing: timed(r.Rounds, func() {
			fresh, _ := parse(r.Template)
			execute(fresh, r.Data)
		}),
	}
}

func main() {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var r request
		if err := in.Decode(&r); err == io.EOF {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		if err := out.Encode(render(r)); err != nil {
			log.Fatal(err)
		}
	}
}
