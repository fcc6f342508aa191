package pin

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// invisible reports whether a model can read r where a person sees nothing, or only a space.
func invisible(r rune) bool {
	const blankBraille = '\u2800'
	return r != '\n' && (!unicode.IsPrint(r) || r == blankBraille || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point))
}

// Visible writes each invisible character as \u200b or \u{e0041}, and each byte that is not UTF-8 as \xff.
func Visible(text string) string {
	return escapeInvisible(text, func(r rune) string {
		if utf16.RuneLen(r) > 1 {
			return fmt.Sprintf(`\u{%x}`, r)
		}
		return jsonEscape(r)
	})
}

func jsonEscape(r rune) (escaped string) {
	for _, unit := range utf16.AppendRune(nil, r) {
		escaped += fmt.Sprintf(`\u%04x`, unit)
	}
	return escaped
}

func escapeInvisible(text string, escape func(rune) string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case invisible(r):
			out.WriteString(escape(r))
		default:
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

func visibleLine(text string) string { return strings.ReplaceAll(Visible(text), "\n", `\n`) }
