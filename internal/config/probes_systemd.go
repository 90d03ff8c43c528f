package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/taintd/taintd/pkg/health"
)

var (
	unitSyntax = regexp.MustCompile(`^[\w:.\\-]+(@[\w:.\\@-]*)?\.(service|socket|target|device|mount|automount|swap|timer|path|slice|scope)$`)
	// unitGlob ends in a wildcard or a unit's type, since systemd matches full names.
	unitGlob = regexp.MustCompile(`^[\w:.\\@*?\[\]!^-]*(\*|\.[a-z]+)$`)
)

func systemdProbe(o object) Probe {
	options := health.SystemdOptions{When: choice(o.get("when"), health.UnitActive, health.UnitFailed, health.UnitInactive, health.UnitRestarting)}
	units := o.get("units").list()
	if len(units) == 0 {
		o.get("units").fail("is required, such as [maintenance.target]")
	}
	for _, item := range units {
		options.Units = append(options.Units, item.unitName(options.When))
	}
	for _, key := range []string{"count", "within"} {
		if o.get(key).present() && options.When != health.UnitRestarting {
			o.get(key).fail("needs when: restarting")
		}
	}
	if options.When == health.UnitRestarting {
		options.Count, options.Within = cmp.Or(o.get("count").count(), 5), o.get("within").window(20*time.Minute)
	}
	return Probe{
		New:     func(h Host) health.Probe { return health.NewSystemd(h.Root, options) },
		Fault:   options.When != health.UnitActive,
		Manual:  options.When == health.UnitActive,
		Abrupt:  options.When == health.UnitActive && !slices.ContainsFunc(options.Units, sparesTheKubelet),
		window:  options.Within,
		warning: systemdWarning(options, o.get("when").present()),
		subject: subject(values("units", options.Units...), values("when", options.When)),
	}
}

func sparesTheKubelet(unit string) bool { return unit != "rescue.target" && unit != "emergency.target" }

func (f field) unitName(when health.UnitState) string {
	name, ok := f.required("maintenance.target")
	isGlob := strings.ContainsAny(name, "*?[")
	switch {
	case !ok:
	case isGlob && when != health.UnitFailed:
		f.fail(fmt.Sprintf("%q is not a full unit name; wildcards need when: failed", name))
	case isGlob && !unitGlob.MatchString(name):
		f.fail(fmt.Sprintf(`%q is not a glob of full unit names; write one like "check-*.service"`, name))
	case isGlob:
		f.checkGlob(strings.ReplaceAll(name, `\`, "")) // to systemd a backslash is a letter
	case len(name) > 255 || !unitSyntax.MatchString(name):
		f.fail(fmt.Sprintf("%q is not a full unit name; write one like maintenance.target or kubelet.service", name))
	case strings.HasSuffix(name[:strings.LastIndex(name, ".")], "@"):
		f.fail(fmt.Sprintf("%q is a template; name an instance after the @", name))
	case when == health.UnitRestarting && !strings.HasSuffix(name, ".service"):
		f.fail(fmt.Sprintf("%q is not a service, and only services restart", name))
	}
	return name
}
