package config

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the choice that s is most likely a slip for.
func Nearest[T ~string](s string, choices []T) T {
	s = strings.ToLower(s[:min(len(s), 64)])
	letters := func(word string) string { return string(slices.Sorted(slices.Values([]rune(word)))) }
	// The second term favours a choice with the same letters in another order.
	distance := func(choice T) int {
		if s != string(choice) && abbreviates(s, string(choice)) {
			return 1
		}
		return 2*levenshtein.ComputeDistance(s, string(choice)) + levenshtein.ComputeDistance(letters(s), letters(string(choice)))
	}
	return slices.MinFunc(choices, func(a, b T) int { return distance(a) - distance(b) })
}

func abbreviates(s, word string) bool { return len(s) >= 4 && strings.HasPrefix(word, s) }

// Resembles reports whether s could be a slip for word.
func Resembles(s, word string) bool {
	return abbreviates(s, word) || len(s) <= len(word)+2 && levenshtein.ComputeDistance(s, word) <= 2
}
