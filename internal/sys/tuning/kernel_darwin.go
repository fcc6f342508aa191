package tuning

func relaxTimers() {}

func reserveDescriptors() {}
