package policy

import (
	"fmt"
	"slices"
)

// Condition is what a rule asks of one argument. A value must pass each test that is set.
type Condition struct {
	Argument Pointer
	Matches  *Pattern
	// Under holds absolute paths.
	Under []string
}

// unclear is why Sluice and a server could read an argument differently. It
// completes a sentence about the argument, and never quotes it.
type unclear string

func (u unclear) Error() string { return string(u) }

const (
	errRepeated    unclear = "is given twice, or its name is spelt in another way; give it once, by its exact name"
	errEncoding    unclear = "is not valid Unicode, or holds a NUL character"
	errObject      unclear = "is an object, and the rule tests text"
	errNumber      unclear = "is a number that servers print differently; write it in its shortest form, with no exponent and at most 15 digits"
	errCoerced     unclear = "is text or a number that some servers convert to another value; give it in its own type and plain form"
	errShape       unclear = "lies inside a value that is not plainly an object or a list"
	errTooLarge    unclear = "has too many parts, or is nested too deeply; split the call"
	errRelative    unclear = "is not an absolute path; start it with /, and not with ~ or file:"
	errExpandable  unclear = "holds a variable, a wildcard or a backslash, which some servers expand"
	errTwoPlaces   unclear = "names different places to different servers; give the file's real path, without links or .."
	errOtherName   unclear = "spells a file's name in another case or Unicode form than the one that is stored or that the rule has"
	errPerProcess  unclear = "leads through a directory that each process sees differently"
	errUnreachable unclear = "cannot be resolved, for a loop of links, a name that is too long, or a directory that cannot be read"
	errDirectory   unclear = "cannot be compared with a directory of the rule, which cannot be resolved"
)

// satisfy reports whether the arguments meet all of a rule's conditions on them. An unclear
// argument gives an error, unless another shows that the rule does not match in any case.
func (a *arguments) satisfy(rule *Rule) (bool, error) {
	var first error
	for i := range rule.Arguments {
		c := &rule.Arguments[i]
		switch holds, err := c.holds(a, rule.Action == Allow); {
		case err == nil && !holds:
			return false, nil
		case err != nil && first == nil:
			first = fmt.Errorf("the argument %q %w", c.Argument.Name, err)
		}
	}
	return first == nil, first
}

// holds tests the argument's values: every one for a rule that allows, and otherwise any.
func (c *Condition) holds(a *arguments, allows bool) (bool, error) {
	arg := a.find(&c.Argument)
	if arg.err != nil {
		return false, arg.err
	}
	some, every := false, !arg.incomplete
	for i := range arg.values {
		v := &arg.values[i]
		passes, err := c.test(a, v, allows)
		if err != nil {
			return false, err
		}
		if v.renamed && passes && !allows {
			return false, errRepeated
		}
		passes = passes && !v.renamed
		some, every = some || passes, every && passes
	}
	return some && (every || !allows), nil
}

func (c *Condition) test(a *arguments, v *value, allows bool) (bool, error) {
	if c.Matches != nil {
		if matches, err := c.match(v, allows); !matches || err != nil {
			return false, err
		}
	}
	if c.Under == nil {
		return true, nil
	}
	if v.places == nil {
		var err error
		if v.places, err = locate(a.files, v.text); err != nil {
			return false, err
		}
	}
	return a.within(v.places, c.Under, allows)
}

// match refuses a value that would fare worse under the rule if a server converted it.
func (c *Condition) match(v *value, allows bool) (bool, error) {
	matches := c.Matches.match(&v.subject)
	for i := range v.spellings {
		if c.Matches.match(&v.spellings[i]) != matches {
			return false, errNumber
		}
	}
	if matches != allows {
		return matches, nil
	}
	if !v.converted {
		v.converted, v.conversions = true, conversions(v.text)
	}
	if len(v.conversions) > maxConversions {
		return false, errTooLarge
	}
	if len(v.conversions) > 0 && slices.ContainsFunc(v.conversions, func(other *conversion) bool {
		if allows {
			return other.kind == listElement && !c.Matches.match(&other.subject)
		}
		// Any 1 or "y" could be a boolean, so that counts only where the rule looks for one.
		return (other.kind != boolean || c.Matches.mentions(other.text)) && c.Matches.match(&other.subject)
	}) {
		return false, errCoerced
	}
	return matches, nil
}
