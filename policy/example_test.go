package policy_test

import (
	"fmt"

	"github.com/paddock/paddock/policy"
)

func Example() {
	p := policy.Default()
	p.Allow = []string{"*.example.com"}
	fmt.Println(p.Allows("docs.example.com", 443), p.Allows("example.org", 443))

	// A call can only choose within the policy.
	staged, _ := p.Choose(policy.Staged, nil)
	_, err := p.Choose(policy.ReadWrite, nil)
	fmt.Println(staged.Mode, err != nil)
	// Output:
	// true false
	// staged true
}
