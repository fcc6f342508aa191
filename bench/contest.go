package main

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// entrant is a subject in one case.
type entrant struct {
	subject
	// prepare does all that is not measured, warming up included.
	prepare func(b *box) (trial, error)
}

// trial is an entrant that is ready to be measured.
type trial struct {
	round func() ([]reading, error)
	// finish, if there is one, comes after the last round.
	finish func() ([]reading, error)
}

// contender is an entrant in its box.
type contender struct {
	entrant
	trial
	box *box
	out bool
}

// compare measures one case. The entrants take turns, and a different one goes
// first in each round, so that a change in the machine's load falls on all alike.
func (l *lab) compare(name string, rounds int, entrants []entrant) error {
	l.progress("%s\n", name)
	contenders := make([]*contender, len(entrants))
	for i, e := range entrants {
		b, err := l.newBox()
		if err != nil {
			return err
		}
		defer b.remove()
		c := &contender{entrant: e, box: b}
		contenders[i] = c
		err = l.step(name, "preparing", c, func() (_ []reading, err error) {
			c.trial, err = c.prepare(b)
			return nil, err
		})
		if err != nil {
			return err
		}
	}
	for round := range rounds {
		first := round * max(1, len(contenders)/rounds) % len(contenders)
		for _, c := range slices.Concat(contenders[first:], contenders[:first]) {
			if err := l.step(name, fmt.Sprintf("round %d of %d", round+1, rounds), c, c.round); err != nil {
				return err
			}
		}
	}
	for _, c := range contenders {
		if err := l.step(name, "finishing", c, c.finish); err != nil {
			return err
		}
	}
	return nil
}

// step records what measure reads. A peer that fails is out of the case, and the
// results say why. Any other failure ends the run.
func (l *lab) step(name, stage string, c *contender, measure func() ([]reading, error)) error {
	if c.out || measure == nil {
		return nil
	}
	l.progress("%s: %s: %s", name, stage, c.Name)
	runtime.GC() // so that nobody pays for the garbage of the one before
	err := c.box.guard(func() error {
		readings, err := measure()
		if err == nil {
			l.results.add(name, c.subject, readings)
		}
		return err
	})
	if err == nil {
		return nil
	}
	if c.Kind != kindPeer || l.ctx.Err() != nil {
		return fmt.Errorf("%s: %s: %w", name, c.Name, err)
	}
	reason, _, _ := strings.Cut(strings.NewReplacer(c.box.home, "~", l.repo, ".").Replace(err.Error()), "\n")
	l.progress("%s: %s failed: %s\n", name, c.Name, reason)
	l.results.fail(name, c.subject, reason)
	c.out = true
	c.box.sweep()
	return nil
}

// together runs count jobs at once, and returns one of their errors.
func together(count int, job func(i int) error) error {
	errs := make([]error, count)
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { errs[i] = job(i) })
	}
	group.Wait()
	return cmp.Or(errs...)
}
