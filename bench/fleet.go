package main

import (
	"slices"
	"time"
)

// fleet is a number of agents that have their tools.
type fleet struct {
	agents [][]*session
	// How long the broker took to start, and then the agents to get their tools.
	starting, listing time.Duration
}

// launch starts the broker and then all the agents at once. Each opens all its
// links at once, and lists their tools.
func (b *box) launch(r route, agents int) (*fleet, error) {
	start := time.Now()
	linksOf, err := r.start()
	if err != nil {
		return nil, err
	}
	f := &fleet{agents: make([][]*session, agents), starting: time.Since(start)}
	err = together(agents, func(agent int) error {
		links := linksOf(agent)
		sessions := make([]*session, len(links))
		f.agents[agent] = sessions
		return together(len(links), func(i int) (err error) {
			if sessions[i], err = b.open(links[i]); err != nil {
				return err
			}
			return sessions[i].list()
		})
	})
	f.listing = time.Since(start) - f.starting
	if err != nil {
		return nil, err
	}
	for _, s := range slices.Concat(f.agents...) {
		if err := s.checkTools(); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// use has all the agents at once call each of these servers, and times them.
func (f *fleet) use(servers []server) (time.Duration, error) {
	sessions := slices.Concat(f.agents...)
	start := time.Now()
	err := together(len(sessions), func(i int) error {
		for _, sv := range sessions[i].servers {
			if slices.ContainsFunc(servers, func(wanted server) bool { return wanted.key == sv.key }) {
				if _, err := sessions[i].call(sv, sv.probe); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return time.Since(start), err
}

// prime fills Sluice's catalog cache, and stops it.
func (b *box) prime(r route, agents int) error {
	if _, err := b.launch(r, agents); err != nil {
		return err
	}
	return r.end(b)
}
