package disk

import "golang.org/x/sys/unix"

// setDirect makes a file's writes pass by the system's cache, or not, and reports whether it could.
func setDirect(fd uintptr, on bool) bool {
	flags := 0
	if on {
		flags = unix.O_DIRECT
	}
	_, err := unix.FcntlInt(fd, unix.F_SETFL, flags)
	return err == nil
}
