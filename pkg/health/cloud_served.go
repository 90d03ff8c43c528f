package health

import (
	"cmp"
	"time"
)

// factNoticed, with an imminent notice's name appended, is the boot in which it was first seen.
const factNoticed = "noticed/"

// sortOut sets aside the notices that a provider still lists after it has carried them out.
func (p *cloudProbe) sortOut(notices []notice, before Facts, now time.Time) (pending, served []notice, facts Facts) {
	facts = Facts{}
	if len(notices) == 0 {
		return nil, nil, facts
	}
	// Where the boot cannot be read, it serves nothing.
	var boot string
	var booted time.Time
	if p.Root != "" {
		boot, _ = host(p.Root).bootID()
		if uptime, err := host(p.Root).uptime(); err == nil {
			booted = now.Add(-uptime)
		}
	}
	for _, n := range notices {
		rebooted := !n.outlastsBoots && !n.due.IsZero() && booted.After(n.due)
		over := rebooted || !n.ends.IsZero() && now.After(n.ends)
		if key := factNoticed + n.imminent; n.imminent != "" && n.due.IsZero() && boot != "" {
			facts[key] = cmp.Or(before[key], boot)
			over = over || facts[key] != boot
		}
		if over {
			served = append(served, n)
		} else {
			pending = append(pending, n)
		}
	}
	return pending, served, facts
}
