package dev

import (
	"fmt"
	"os"
	"regexp/syntax"
	"slices"

	"github.com/waybill-go/waybill/internal/config/setting"
	"github.com/waybill-go/waybill/internal/kafka/inputs"
	"github.com/waybill-go/waybill/internal/kafka/topicname"
)

// inputsFromEnv returns the inputs that the user's environment gives a program, and the topics to create for them.
func inputsFromEnv(name string) (inputs.Set, []string, error) {
	var problems setting.Problems
	set := inputs.Parse(&problems, name, os.Getenv(inputs.ListVariable), os.Getenv(inputs.PatternVariable), dlqTopic)
	if err := problems.Err(); err != nil || set.Pattern() == "" {
		return set, set.Names(), err
	}
	parsed, err := syntax.Parse(set.Pattern(), syntax.Perl)
	if err != nil {
		return set, nil, err
	}
	topics := slices.DeleteFunc(examplesOf(parsed.Simplify()), func(topic string) bool { return !topicname.Valid(topic) || !set.Has(topic) })
	if len(topics) == 0 {
		err = fmt.Errorf("found no topic's name that %s matches: list the topics in %s instead", inputs.PatternVariable, inputs.ListVariable)
	}
	slices.Sort(topics)
	return set, slices.Compact(topics), err
}

// mostExamples bounds the topics that a pattern with many alternatives gets.
const mostExamples = 10

// examplesOf returns texts that the expression matches: one for each alternative, with "dev" for a wildcard.
func examplesOf(re *syntax.Regexp) (examples []string) {
	switch re.Op {
	case syntax.OpLiteral:
		return []string{string(re.Rune)}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return []string{"."} // as in orders.eu, where the dot was not escaped
	case syntax.OpCharClass:
		return exampleOfClass(re.Rune)
	case syntax.OpStar, syntax.OpPlus:
		if repeated := re.Sub[0].Op; repeated == syntax.OpAnyChar || repeated == syntax.OpAnyCharNotNL {
			return []string{"dev"}
		}
		return examplesOf(re.Sub[0])
	case syntax.OpCapture, syntax.OpQuest, syntax.OpAlternate:
		for _, sub := range re.Sub {
			examples = append(examples, examplesOf(sub)...)
		}
		return examples[:min(len(examples), mostExamples)]
	case syntax.OpConcat:
		examples = []string{""}
		for _, sub := range re.Sub {
			var longer []string
			for _, end := range examplesOf(sub) {
				for _, start := range examples {
					longer = append(longer, start+end)
				}
			}
			examples = longer[:min(len(longer), mostExamples)]
		}
		return examples
	default:
		return []string{""}
	}
}

// exampleOfClass takes pairs of a first and a last character.
func exampleOfClass(ranges []rune) []string {
	for _, r := range "abcdefghijklmnopqrstuvwxyz1234567890ABCDEFGHIJKLMNOPQRSTUVWXYZ._-" {
		for pair := range slices.Chunk(ranges, 2) {
			if pair[0] <= r && r <= pair[1] {
				return []string{string(r)}
			}
		}
	}
	return nil
}
