package upstream

// pins holds what pinned servers may list.
type pins struct{ manager *Manager }

// problems says what is withheld, for `status`.
func (p *pins) problems() []string { return nil }
