package main

import (
	"fmt"
	"os"
	"strings"
)

// panel is one measure of the chart, with a scale of its own.
type panel struct {
	title string
	bars  []bar
}

type bar struct {
	name  string
	value float64
}

// draw writes the chart as SVG, if there is a path for it.
func draw(path string, panels []panel) error {
	if path == "" {
		return nil
	}
	const left, span, line = 150, 420, 22
	var body strings.Builder
	y := 0
	for _, p := range panels {
		y += line + 8
		fmt.Fprintf(&body, "<text x=\"12\" y=\"%d\" font-weight=\"bold\">%s</text>\n", y, p.title)
		most := 0.0
		for _, b := range p.bars {
			most = max(most, b.value)
		}
		for _, b := range p.bars {
			colour, width, digits := "#9ca3af", max(1, span*b.value/most), 1
			if y += line; strings.HasPrefix(b.name, "Muster") {
				colour = "#2563eb"
			}
			if b.value >= 30 {
				digits = 0
			}
			fmt.Fprintf(&body, `<text x="12" y="%d">%s</text><rect x="%d" y="%d" width="%.0f" height="15" fill="%s"/>`, y, b.name, left, y-12, width, colour)
			fmt.Fprintf(&body, "<text x=\"%.0f\" y=\"%d\">%.*f</text>\n", left+width+6, y, digits, b.value)
		}
	}
	const frame = `<svg xmlns="http://www.w3.org/2000/svg" width="630" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`
	return os.WriteFile(path, fmt.Appendf(nil, frame, y+line, &body), 0o644)
}
