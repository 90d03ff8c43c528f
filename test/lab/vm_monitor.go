package lab

import (
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

func monitorPath() string { return Dir() + "/qmp" }

// Monitor runs one command of QEMU's monitor, such as device_del. The monitor
// has no status, so any answer but "OK" counts as a failure.
func (v VM) Monitor(command string) {
	v.Helper()
	answer, err := monitor(command)
	v.Must(err)
	if answer != "" && !strings.HasPrefix(answer, "OK") {
		v.Fatalf("%s: %s", command, answer)
	}
}

// Unplug takes a device out, unless it has left already, and waits until QEMU is rid of it. A card
// leaves only after the guest has dropped it, and a reset in between would keep it in its slot.
func (v VM) Unplug(id string) {
	v.Helper()
	// A slot refuses while the guest is still powering it up.
	v.Eventually(id+" is unplugged", func() string {
		answer, err := monitor("device_del " + id)
		v.Must(err)
		return Unless(answer == "" || strings.Contains(answer, "not found"), answer)
	})
	v.Eventually(id+" has left", func() string {
		devices, err := monitor("qom-list /machine/peripheral")
		v.Must(err)
		return Unless(!slices.Contains(strings.Fields(devices), id), devices)
	})
}

func monitor(command string) (string, error) {
	connection, err := net.Dial("unix", monitorPath())
	if err != nil {
		return "", err
	}
	defer connection.Close()
	if err := connection.SetDeadline(time.Now().Add(vmPatience)); err != nil {
		return "", err
	}
	const requests = `{"execute": "qmp_capabilities"}
		{"execute": "human-monitor-command", "arguments": {"command-line": %q}, "id": "command"}`
	if _, err := fmt.Fprintf(connection, requests, command); err != nil {
		return "", err
	}
	// A greeting and events come in between.
	for messages := json.NewDecoder(connection); ; {
		var message struct {
			ID     string
			Return json.RawMessage
			Error  struct{ Desc string }
		}
		if err := messages.Decode(&message); err != nil {
			return "", err
		}
		if message.Error.Desc != "" {
			return "", fmt.Errorf("%s: %s", command, message.Error.Desc)
		}
		if message.ID == "command" {
			var answer string
			err := json.Unmarshal(message.Return, &answer)
			return strings.TrimSpace(answer), err
		}
	}
}
