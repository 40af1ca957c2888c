package testoutput

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/secrets"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

// In these lines of real runners, NAME stands for a test's name and NUMBER for a number.
var (
	passingLines = []string{
		"=== RUN   TestNAME\n--- PASS: TestNAME (0.00s)",
		"ok  \texample.com/shop/internal/NAME\t0.NUMBERs",
		"tests/test_orders.py::test_NAME[NUMBER] PASSED                    [ 42%]",
		"test orders::tests::NAME ... ok",
		"  \x1b[32m✓\x1b[39m \x1b[2mNAME returns what was expected (NUMBER ms)\x1b[22m",
	}
	failingLines = []string{
		"--- FAIL: TestNAME (0.01s)\n    orders_test.go:NUMBER: got 4, want 5",
		"E       AssertionError: assert NUMBER == 5",
		"    at Object.NAME (/app/node_modules/jest-circus/build/utils.js:NUMBER:28)",
		"    at NAME (/app/src/orders.ts:NUMBER:7)",
	}
	logLines = []string{
		"2031-04-05T10:11:12.NUMBERZ INFO  NAME: GET http://localhost:8080/orders/NUMBER answered 200 in 3 ms",
		"[DEBUG] com.example.shop.NAME - loaded NUMBER rows",
		"",
	}
	longLines = []string{
		"DEBUG response " + strings.Repeat(`{"id":NUMBER,"name":"NAME","city":"Zürich","tags":["new","paid"],"total":12.5},`, 40),
	}
)

// sampleOutput returns 4 MB of the lines, in a fixed random order.
func sampleOutput(kinds ...[]string) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("Order Cart Error Parse Empty Retry Token Limit Update Cache Missing Total User List Keeps Refuses")
	word := func() string { return words[random.IntN(len(words))] }
	var output []byte
	for len(output) < 4<<20 {
		lines := kinds[random.IntN(len(kinds))]
		fill := strings.NewReplacer("NAME", word()+word()+word(), "NUMBER", fmt.Sprint(random.IntN(1000)))
		output = append(output, fill.Replace(lines[random.IntN(len(lines))])+"\n"...)
	}
	return output
}

// BenchmarkReading joins a masker and a reader as a verification does.
func BenchmarkReading(b *testing.B) {
	var settings string
	for i := range uint64(20) {
		random := rand.New(rand.NewPCG(i, i))
		settings += fmt.Sprintf("SERVICE_%d_KEY=%x%x\n", i, random.Uint64(), random.Uint64())
	}
	masker := secrets.For(secrets.Project{Env: env.Process(), Dir: Dir(b, Files{".env": settings}), Policy: policy.Default()})
	for _, sample := range []struct {
		name  string
		kinds [][]string
	}{
		{"passing", [][]string{passingLines}},
		{"failing", [][]string{passingLines, failingLines}},
		{"logs", [][]string{logLines}},
		{"long", [][]string{longLines}},
		{"mixed", [][]string{passingLines, passingLines, failingLines, logLines, logLines, longLines}},
	} {
		b.Run(sample.name, func(b *testing.B) {
			output := sampleOutput(sample.kinds...)
			b.SetBytes(int64(len(output)))
			for b.Loop() {
				var reader Reader
				masked := masker.Writer(&reader, "")
				for at := 0; at < len(output); at += 32 << 10 {
					Must(masked.Write(output[at:min(at+32<<10, len(output))]))(b)
				}
				Check(b, masked.Flush())
				reader.Flush()
			}
		})
	}
}
