package ha

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/taintd/taintd/test/lab"
)

// writeTakes is how long one write may, with the attempts that a client makes when its connection breaks. It allows for an election.
const writeTakes = 15 * time.Second

// keepWriting changes a ConfigMap five times a second until the test ends, and fails that if a write does.
func keepWriting(t *testing.T, c lab.Cluster) {
	t.Helper()
	c.Kubectl("create", "configmap", "written")
	client := &http.Client{Transport: c.Transport(), Timeout: writeTakes / 3}
	var writing sync.WaitGroup
	t.Cleanup(writing.Wait)
	writing.Go(func() {
		var slowest time.Duration
		writes, repeated := 0, 0
		for ; t.Context().Err() == nil; time.Sleep(200 * time.Millisecond) {
			began := time.Now()
			err := write(client, writes)
			if err != nil {
				repeated++
			}
			for ; err != nil && time.Since(began) < writeTakes; err = write(client, writes) {
				time.Sleep(100 * time.Millisecond)
			}
			if err != nil {
				t.Errorf("the write of %s has failed: %v", began.Format(time.TimeOnly), err)
			}
			writes, slowest = writes+1, max(slowest, time.Since(began))
		}
		t.Logf("%d writes, of which %d needed another attempt; the slowest took %s", writes, repeated, slowest.Round(time.Millisecond))
	})
}

func write(client *http.Client, number int) error {
	request, err := http.NewRequest(http.MethodPatch, lab.Server+"/api/v1/namespaces/default/configmaps/written",
		strings.NewReader(fmt.Sprintf(`{"data": {"number": "%d"}}`, number)))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + lab.AdminToken}, "Content-Type": {"application/merge-patch+json"}}
	response, err := client.Do(request)
	if err != nil {
		client.CloseIdleConnections()
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}
