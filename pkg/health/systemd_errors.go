package health

import (
	"errors"
	"regexp"
	"strings"

	godbus "github.com/godbus/dbus/v5"
)

// ErrTalos is why nothing can be asked of a Talos host's bus.
var ErrTalos = errors.New("this is Talos, which has no systemd, and whose bus socket serves only the kubelet")

var talosRelease = regexp.MustCompile(`(?m)^ID="?talos"?$`)

// IsTalos reports whether the host below root runs Talos.
func IsTalos(root string) bool {
	release, err := host(root).read("/etc/os-release")
	return err == nil && talosRelease.MatchString(release)
}

// cannotAsk names the cause of a check's error, and its cure.
func (p *systemdProbe) cannotAsk(err error) Result {
	switch {
	case absent(err):
		return result(Unknown, "NoSystemBus", "the host has no "+busSocket+"; on hosts without a system bus, such as kind's, use the file probe")
	case IsTalos(string(p.host)):
		return result(Unknown, "NoSystemBus", ErrTalos.Error()+"; use the file probe")
	case p.admitted && errors.Is(err, errHungUp):
		return result(Unknown, "BusUnavailable", "the system bus hangs up, as it does while the host shuts down")
	case errors.Is(err, errOldSystemd):
		return result(Unknown, "SystemdTooOld", err.Error()+"; use the file probe")
	case denied(err) && strings.Contains(err.Error(), "SELinux policy denies"): // systemd's own words
		return result(Unknown, "BusDenied", "the host's SELinux policy keeps systemd from answering; load the module in taintd's docs/probes.md#selinux")
	case denied(err):
		return result(Unknown, "BusDenied", "the system bus refuses the agent; its pod needs appArmorProfile.type: Unconfined, "+
			"seLinuxOptions.type: spc_t and a user ID that the host knows, such as 65534: "+err.Error())
	case errors.Is(err, godbus.ErrClosed):
		return result(Unknown, "BusUnavailable", "the connection to the system bus was lost")
	case errors.Is(err, errUnitNames):
		return result(Unknown, "UnitNameInvalid", err.Error())
	default:
		return result(Unknown, "BusUnavailable", "systemd does not answer on the system bus: "+err.Error())
	}
}
