// Package version has the one number of the binary, the image, the packages and the chart.
package version

// Number is also in deploy/chart/Chart.yaml and the Dockerfile. A test holds them together.
const Number = "0.4.0"
