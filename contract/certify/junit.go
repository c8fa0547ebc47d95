package certify

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"time"
)

type junitSuites struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name       string          `xml:"name,attr"`
	Tests      int             `xml:"tests,attr"`
	Failures   int             `xml:"failures,attr"`
	Errors     int             `xml:"errors,attr"`
	Time       string          `xml:"time,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
	Output  string        `xml:"system-out"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML, with a test case per scenario. The
// rules that were not covered are properties of the suite.
func (r *Report) WriteJUnit(w io.Writer) error {
	suite := junitSuite{
		Name: "certify." + string(r.Profile), Tests: len(r.Results), Failures: r.Failed(), Time: seconds(r.Duration),
		Properties: []junitProperty{{"profile", string(r.Profile)}, {"tables", string(r.Tables)}},
	}
	for _, gap := range r.Uncovered {
		suite.Properties = append(suite.Properties, junitProperty{"not covered: " + asRanges(gap.Rules), gap.Reason})
	}
	for _, result := range r.Results {
		c := junitCase{
			Name: printable(result.Scenario), Class: suite.Name, Time: seconds(result.Duration),
			Output: "Rules: " + strings.Join(result.Rules, " "),
		}
		if !result.Passed() {
			c.Failure = &junitFailure{Message: "the scenario checked nothing", Text: result.details()}
			if failures := result.failures(); len(failures) > 0 {
				first := failures[0]
				c.Failure.Message = cell(fmt.Sprintf("%s: expected %s, actual %s", first.What, first.Expected, first.Actual), 300)
			}
		}
		suite.Cases = append(suite.Cases, c)
	}
	text, err := xml.MarshalIndent(junitSuites{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }
