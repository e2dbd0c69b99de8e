package usertime

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Duration is a flag's length of time, which is not negative and may be in days.
type Duration time.Duration

// Set reads one such as 0s, 90m, 12h or 7d.
func (d *Duration) Set(text string) error {
	length, err := time.ParseDuration(text)
	if number, ok := strings.CutSuffix(text, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		length = time.Duration(days) * day
	}
	if err != nil || length < 0 {
		return errors.New("write a length of time such as 0s, 12h or 7d")
	}
	*d = Duration(length)
	return nil
}

func (d *Duration) String() string {
	if length := time.Duration(*d); length == 0 || length%day != 0 {
		return length.String()
	}
	return fmt.Sprintf("%dd", time.Duration(*d)/day)
}

// Type completes pflag.Value.
func (*Duration) Type() string { return "duration" }
