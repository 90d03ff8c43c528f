package health_test

import (
	"context"
	"fmt"

	"github.com/taintd/taintd/pkg/health"
)

func ExampleProbe() {
	probe := health.NewCondition(health.ConditionOptions{Type: "KernelDeadlock"})
	r := probe.Check(context.Background(), health.Input{
		Conditions: map[string]health.Condition{"KernelDeadlock": {Status: "True", Reason: "DockerHung"}},
	})
	fmt.Println(r.Verdict, r.Reason+":", r.Message)
	// Output: firing ConditionMatches: condition KernelDeadlock is True (DockerHung)
}
