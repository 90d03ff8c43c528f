package health

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestANoticeThatHasBeenServed(t *testing.T) {
	const served, day = "ok/NoticeServed", 24 * time.Hour
	event := func(begins, ends time.Duration) string {
		return list(fmt.Sprintf(`{"Code": "system-reboot", "State": "active", "NotBefore": %q, "NotAfter": %q}`, from(begins, awsTime), from(ends, awsTime)))
	}
	coded := func(code string) string {
		return strings.Replace(event(-time.Hour, time.Hour), "system-reboot", code, 1)
	}
	window := func(begins, ends time.Duration) string {
		return fmt.Sprintf(`{"window_start_time": %q, "window_end_time": %q}`, from(begins, time.RFC3339), from(ends, time.RFC3339))
	}
	for what, c := range map[string]struct {
		provider   Provider
		key, value string
		uptime     time.Duration
		want       string
	}{
		"a reboot in its window":     {AWS, scheduledKey, coded("instance-reboot"), 10 * time.Minute, served},
		"which does not move it":     {AWS, scheduledKey, coded("system-reboot"), 10 * time.Minute, "firing/CloudMaintenance"},
		"or mend its host":           {AWS, scheduledKey, coded("system-maintenance"), 10 * time.Minute, "firing/CloudMaintenance"},
		"or stop it":                 {AWS, scheduledKey, coded("instance-retirement"), 10 * time.Minute, "firing/CloudMaintenance"},
		"none yet":                   {AWS, scheduledKey, event(-time.Hour, time.Hour), day, "firing/CloudMaintenance"},
		"a reboot before its window": {AWS, scheduledKey, event(time.Minute, time.Hour), time.Minute, "firing/CloudMaintenance"},
		"a window that has passed":   {AWS, scheduledKey, event(-day, -23*time.Hour), 9 * day, served},
		"a spot machine is back":     {AWS, spotKey, spotNotice(-3 * time.Minute), time.Minute, served},
		"or has woken":               {AWS, spotKey, spotNotice(-time.Hour), day, served},
		"or goes a little late":      {AWS, spotKey, spotNotice(-time.Minute), day, "firing/CloudPreemption"},
		"GCE has restarted it":       {GCE, upcomingKey, window(-time.Hour, time.Hour), time.Minute, served},
		"GCE's window has passed":    {GCE, upcomingKey, window(-day, -20*time.Hour), 9 * day, served},
		"GCE has yet to":             {GCE, upcomingKey, window(-time.Hour, time.Hour), day, "firing/CloudMaintenance"},
	} {
		t.Run(what, func(t *testing.T) {
			f, s := newFixture(t), newStandIn(t, c.provider)
			f.put("/proc/uptime", fmt.Sprintf("%.2f 1.00\n", c.uptime.Seconds()))
			s.set(c.key, c.value)
			expect(t, NewCloud(CloudOptions{Provider: c.provider, Endpoint: s.URL, Root: f.root}), Input{Active: true}, c.want)
		})
	}
}

func TestANoticeWithNoDateIsServedByTheNextBoot(t *testing.T) {
	for provider, c := range map[Provider]struct{ key, pending, nothing, want string }{
		GCE:   {"preempted", "TRUE", "FALSE", "firing/CloudPreemption"},
		Azure: {eventsKey, azureList(azureEvent("Reboot", "pool_3", "")), noEvents, "firing/CloudMaintenance"},
	} {
		f, s := newFixture(t), newStandIn(t, provider)
		var in Input
		check := func(value, want string) {
			t.Helper()
			s.set(c.key, value)
			in.Facts = expect(t, NewCloud(CloudOptions{Provider: provider, Endpoint: s.URL, Root: f.root}), in, want).Facts
		}
		check(c.pending, c.want)
		check(c.pending, c.want)
		f.put("/proc/sys/kernel/random/boot_id", "second\n")
		check("500", "unknown/CloudBadAnswer")
		check(c.pending, "ok/NoticeServed")
		check(c.nothing, "ok/NoNotice")
		check(c.pending, c.want)
	}
}
