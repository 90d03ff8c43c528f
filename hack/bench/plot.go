package main

import (
	"fmt"
	"math"
	"strings"
)

// reactionPlot draws the three distributions as SVG.
func reactionPlot(floor, confined, agent samples) string {
	const left, top, width, height = 60.0, 20.0, 560.0, 240.0
	longest := 2 * math.Ceil(agent.quantile(0.99)/2)
	var svg strings.Builder
	svg.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 310" font-family="sans-serif" font-size="13">` + "\n")
	svg.WriteString(`<rect width="640" height="310" fill="white"/>` + "\n")
	label := func(x, y float64, anchor, colour, words string) {
		fmt.Fprintf(&svg, `<text x="%.0f" y="%.0f" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y, anchor, colour, words)
	}
	for percent := 0.0; percent <= 100; percent += 25 {
		y := top + height*(1-percent/100)
		fmt.Fprintf(&svg, `<path d="M%.0f %.0fh%.0f" stroke="#ddd"/>`+"\n", left, y, width)
		label(left-8, y+4, "end", "#333", fmt.Sprint(percent, "%"))
	}
	for ms := 0.0; ms <= longest; ms += math.Ceil(longest / 10) {
		label(left+width*ms/longest, top+height+18, "middle", "#333", fmt.Sprint(ms))
	}
	label(left+width/2, top+height+40, "middle", "#333", "share of taints that a watcher has seen, by milliseconds passed")
	for i, line := range []struct {
		samples
		colour, name string
	}{
		{floor, "#666", "one bare PATCH (the floor)"},
		{confined, "#b36200", "the same, under the admission policy"},
		{agent, "#0b62c4", "taintd, from systemd's timestamp"},
	} {
		fmt.Fprintf(&svg, `<polyline fill="none" stroke-width="2" stroke="%s" points="`, line.colour)
		for percent := range 100 {
			q := float64(percent) / 100
			fmt.Fprintf(&svg, "%.0f,%.0f ", left+width*min(line.quantile(q)/longest, 1), top+height*(1-q))
		}
		svg.WriteString("\"/>\n")
		label(left+width-4, top+height-48+18*float64(i), "end", line.colour, line.name)
	}
	return svg.String() + "</svg>\n"
}
