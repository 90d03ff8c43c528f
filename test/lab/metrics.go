package lab

import (
	"strconv"
	"strings"
)

// Metric sums the series of a scrape whose lines start with prefix, and reports
// whether there was any.
func Metric(scrape, prefix string) (sum float64, found bool) {
	for line := range strings.Lines(scrape) {
		if strings.HasPrefix(line, prefix) {
			fields := strings.Fields(line)
			value, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
			sum, found = sum+value, true
		}
	}
	return sum, found
}

// WaitMetric waits until Metric of an agent at address is want.
func (c Cluster) WaitMetric(address, prefix string, want float64) {
	c.Helper()
	c.Eventually(prefix+" is "+strconv.FormatFloat(want, 'g', -1, 64), func() string {
		_, scrape := Fetch("http://" + address + "/metrics")
		got, found := Metric(scrape, prefix)
		return Unless(found && got == want, scrape[max(strings.Index(scrape, "# HELP taintd_"), 0):])
	})
}

// AwaitChecks waits until the agent at address has taken in five more checks of a rule. No two take the same time.
func (c Cluster) AwaitChecks(address, rule string) {
	c.Helper()
	seen := map[float64]bool{}
	c.Eventually("rule "+rule+" has been checked again", func() string {
		_, scrape := Fetch("http://" + address + "/metrics")
		if took, found := Metric(scrape, `taintd_probe_duration_seconds{rule="`+rule+`"}`); found {
			seen[took] = true
		}
		return Unless(len(seen) > 5, scrape)
	})
}
