package health

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// A real exporter is in test/nodes.

func serve(t *testing.T, handle func(http.ResponseWriter)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { handle(w) }))
	t.Cleanup(server.Close)
	return server.URL
}

func servePage(t *testing.T, page string) string {
	return serve(t, func(w http.ResponseWriter) { _, _ = io.WriteString(w, page) })
}

// temperatures are pages, and what they are under: temp{zone="a"} above 80.
var temperatures = map[string]string{
	`temp{zone="a"} 80`: "ok/MetricOK",
	"# HELP temp 99\n# TYPE temp gauge\ntemp{zone=\"a\"} 80.5\n": "firing/MetricCrossed",
	"temp{zone=\"a\",n=\"1\"} 1\ntemp{n=\"2\",zone=\"a\"} 9e1\n": "firing/MetricCrossed",
	"temp{zone=\"a\"} 1\ntemp{zone=\"b\"} 99\ntemp 99\n":         "ok/MetricOK",
	"temp{zone=\"a\"} 1\ntemp_max{zone=\"a\"} 99\nno_temp 99\n":  "ok/MetricOK",
	"temp{zone=\"a\"} 1 1700000000000\n":                         "ok/MetricOK",
	"temp{zone=\"a\"} 1 # {trace=\"x\"} 99\n# EOF\n":             "ok/MetricOK",
	"  temp { zone = \"a\" , }\t+Inf\r\n":                        "firing/MetricCrossed",
	`temp{note="} 1 \" , zone=\"b\\",zone="a"} 99`:               "firing/MetricCrossed",
	`temp{note="zone=\"a\""} 99`:                                 "unknown/NoSeries",
	`temp{"a.b"="c",zone="a"} 99`:                                "firing/MetricCrossed",
	`temp{zone="a"} NaN`:                                         "unknown/NoSeries",
	"":                                                           "unknown/NoSeries",
	"<html>Sign in</html>":                                       "unknown/NoSeries",
	"temp{zone=\"a\"} 1\ntemp{zone=\"a} 99\n":                    "unknown/ScrapeFailed",
	"temp{zone=\"a\"} 1\ntemp{zone=\"a\"} hot\n":                 "unknown/ScrapeFailed",
	`temp{zone""="a"} 1`:                                         "unknown/ScrapeFailed",
	`temp{zo"ne"="a"} 1`:                                         "unknown/ScrapeFailed",
	"temp{zone=\"a\"} 1\ntemp\n":                                 "unknown/ScrapeFailed",
	"temp{zone=a} 1\ntemp{zone=\"a\"} 99\n":                      "firing/MetricCrossed",
	"other{broken 1\ntemp{zone=\"a\"} 1\n":                       "ok/MetricOK",
}

func hotZone(url string) Probe {
	return NewMetric(MetricOptions{URL: url, Name: "temp", Labels: map[string]string{"zone": "a"}, When: Above, Limit: 80})
}

func TestMetricPages(t *testing.T) {
	for page, want := range temperatures {
		t.Run(page, func(t *testing.T) { expect(t, hotZone(servePage(t, page)), Input{}, want) })
	}
}

func TestMetricLimits(t *testing.T) {
	url := servePage(t, "m{a=\"\x1b\"} 1\nm 2\n") + "/metrics?secret=1"
	probe := func(when Comparison, limit float64) Probe {
		return NewMetric(MetricOptions{URL: url, Name: "m", When: when, Limit: limit})
	}
	expect(t, probe(Below, 1), Input{}, "ok/MetricOK", "2 series at "+strings.TrimSuffix(url, "?secret=1")+" ")
	expect(t, probe(Below, 1.5), Input{}, "firing/MetricCrossed", `m is 1, which is below 1.5, for {a="\x1b"}`)
	expect(t, probe(Above, 0), Input{}, "firing/MetricCrossed", "2 series cross")
	expect(t, probe(Equals, 2), Input{}, "firing/MetricCrossed", "m is 2")
	expect(t, probe(Equals, 0), Input{}, "ok/MetricOK")
	expect(t, NewMetric(MetricOptions{URL: url, Name: "m", Labels: map[string]string{"a": ""}, When: Below, Limit: 2}), Input{}, "ok/MetricOK")
}

func TestDCGM(t *testing.T) {
	const gpu = `{gpu="3",UUID="GPU-1",Hostname="n1"} `
	const healthy = "DCGM_FI_DEV_ROW_REMAP_FAILURE" + gpu + "0\n"
	for page, want := range map[string]string{
		healthy + "DCGM_FI_DEV_XID_ERRORS" + gpu + "79":                         "ok/MetricOK",
		healthy + "DCGM_EXP_GPU_HEALTH_STATUS" + gpu + "10":                     "ok/MetricOK",
		healthy + "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL" + gpu + "9223372036854775794": "ok/MetricOK",
		healthy + "DCGM_FI_DEV_ROW_REMAP_PENDING" + gpu + "2147483634":          "ok/MetricOK",
		healthy + "DCGM_EXP_GPU_HEALTH_STATUS" + gpu + "20":                     "firing/MetricCrossed",
		healthy + "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL" + gpu + "2":                   "firing/MetricCrossed",
		healthy + "DCGM_FI_DEV_ROW_REMAP_PENDING" + gpu + "1":                   "firing/MetricCrossed",
		"DCGM_FI_DEV_ROW_REMAP_FAILURE" + gpu + "1":                             "firing/MetricCrossed",
		`DCGM_FI_DEV_ROW_REMAP_FAILED{gpu="0",hostname="n1"} 1`:                 "firing/MetricCrossed",
		`DCGM_FI_DEV_ROW_REMAP_FAILURE{gpu="0",Hostname="another-node"} 1`:      "unknown/NoSeries",
		"DCGM_FI_DEV_ROW_REMAP_FAILURE" + gpu + "9.223372036854776e+18":         "unknown/NoSeries",
		"DCGM_FI_DEV_GPU_TEMP" + gpu + "40":                                     "unknown/NoSeries",
	} {
		t.Run(page, func(t *testing.T) {
			expect(t, NewMetric(MetricOptions{URL: servePage(t, page), DCGM: true, Labels: map[string]string{"Hostname": "n1"}}), Input{}, want)
		})
	}
}

func TestAPageThatCannotBeReadToItsEnd(t *testing.T) {
	t.Parallel()
	const cool, hot = "temp{zone=\"a\"} 1\n", "temp{zone=\"a\"} 99\n"
	long := strings.Repeat("x", maxSeriesLine-len("other{a=\""))
	expect(t, hotZone(servePage(t, "other{a=\""+long+hot+cool)), Input{}, "ok/MetricOK")
	expect(t, hotZone(servePage(t, cool+"temp{a=\""+long+"\"} 1\n")), Input{}, "unknown/ScrapeFailed", "longer than 32 KiB")
	expect(t, hotZone(serve(t, func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) })), Input{}, "unknown/ScrapeFailed", "503")
	expect(t, hotZone(serve(t, func(w http.ResponseWriter) {
		w.Header().Set("Content-Length", "1000")
		_, _ = io.WriteString(w, cool)
	})), Input{}, "unknown/ScrapeFailed", "unexpected EOF")

	endless := io.MultiReader(strings.NewReader(hot), zeros{})
	if err := scanPage(endless, []string{"temp"}, func(string) {}); err == nil || !strings.Contains(err.Error(), "larger than 32 MiB") {
		t.Errorf("an endless page gives %v", err)
	}
	done := make(chan struct{})
	defer close(done)
	expect(t, hotZone(serve(t, func(w http.ResponseWriter) {
		_, _ = io.WriteString(w, hot)
		_ = http.NewResponseController(w).Flush()
		<-done
	})), Input{}, "unknown/ScrapeFailed", "Timeout")
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// FuzzMetricPage wants the series that Prometheus' own parser finds, on any page that it takes.
func FuzzMetricPage(f *testing.F) {
	for page := range temperatures {
		f.Add(page + "\n")
	}
	f.Fuzz(func(t *testing.T, page string) {
		var got []string
		err := scanPage(strings.NewReader(page), []string{"temp"}, func(line string) {
			s, err := parseSeries(line)
			if s.name != "temp" && err == nil {
				t.Errorf("%q has the name %q", line, s.name)
			}
			got = append(got, fmt.Sprint(s.labelText(), s.value, err))
		})
		want, taken := prometheusReads(page)
		if taken && err == nil && fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

// halfQuotedName finds a name such as zo"ne". The format has no such name, though expfmt takes it.
var halfQuotedName = regexp.MustCompile(`^([^"]|"([^"\\]|\\.)*")*\w"`)

// prometheusReads compares only untyped series whose name stands bare before their labels.
func prometheusReads(page string) (all []string, ok bool) {
	for line := range strings.Lines(page) {
		line = strings.TrimLeft(line, blanks)
		if strings.TrimSpace(line) != "" && !hasName([]byte(line), []string{"temp"}) || halfQuotedName.MatchString(line) {
			return nil, false
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(page))
	if err != nil || len(families) > 1 {
		return nil, false
	}
	for _, metric := range families["temp"].GetMetric() {
		s := series{value: metric.GetUntyped().GetValue()}
		for _, l := range metric.GetLabel() {
			s.labels = append(s.labels, label{l.GetName(), l.GetValue()})
		}
		all = append(all, fmt.Sprint(s.labelText(), s.value, nil))
	}
	return all, true
}
