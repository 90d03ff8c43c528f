package config

import "github.com/taintd/taintd/internal/text"

// inDryRun returns the rule as one that only reports.
func (r Rule) inDryRun() Rule {
	if r.DryRun != nil {
		return r
	}
	return Rule{Name: r.Name, Probe: r.Probe, Policy: r.Policy, Severity: r.Severity, Interval: r.Interval, Selector: r.Selector, DryRun: &r}
}

// Written is the rule as its file has it, whether or not it is in a dry run.
func (r *Rule) Written() *Rule {
	if r.DryRun != nil {
		return r.DryRun
	}
	return r
}

// DryRunAll puts every rule in a dry run.
func (c *Config) DryRunAll() {
	for i, r := range c.Rules {
		c.Rules[i] = r.inDryRun()
	}
	c.joinBudgets()
}

// parseDryRun comes last, so that a rule is checked as it is written.
func (c *Config) parseDryRun(top object, rules []object) {
	all := top.get("dryRun").boolean()
	for i, o := range rules {
		own := o.get("dryRun").boolean()
		if all && !own && o.get("dryRun").present() {
			c.Warnings = append(c.Warnings, text.Printable(o.where())+": dryRun: false has no effect under dryRun at the top level; move that to the other rules")
		}
		if all || own {
			c.Rules[i] = c.Rules[i].inDryRun()
		}
	}
}
