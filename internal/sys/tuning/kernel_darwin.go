package tuning

func relaxTimers() {}

func reserveDescriptors() {}

// UsualTimers does nothing, as the daemon's timers are the usual ones.
func UsualTimers() (done func()) { return func() {} }
