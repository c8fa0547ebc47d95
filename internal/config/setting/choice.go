package setting

import (
	"fmt"
	"strings"
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Fold gives the form in which names are compared: lower case, without "_", "-" or spaces.
func Fold(name string) string {
	return separators.Replace(strings.ToLower(strings.TrimSpace(name)))
}

// Choose returns the choice that value spells, compared by [Fold]. A blank value gives the first
// choice, which is thus the default.
func Choose[T ~string](value T, choices ...T) (T, error) {
	if strings.TrimSpace(string(value)) == "" {
		return choices[0], nil
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		if Fold(string(value)) == Fold(string(choice)) {
			return choice, nil
		}
		names[i] = string(choice)
	}
	return "", fmt.Errorf("must be one of %s", strings.Join(names, ", "))
}

// Choice is [Choose] for a Validate method: an unknown value is added to problems and gives "".
func Choice[T ~string](problems *Problems, variable string, value T, choices ...T) T {
	choice, err := Choose(value, choices...)
	if err != nil {
		problems.Add(variable, err.Error())
	}
	return choice
}
