package operate_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/waybill-go/waybill/internal/cli/operate"
)

// atTerminal makes standard input a terminal, and returns its keyboard.
func (d *desk) atTerminal() *os.File {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(d.t, err)
	d.t.Cleanup(func() { keyboard.Close() })
	require.NoError(d.t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(d.t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(d.t, err)
	d.t.Cleanup(func() { terminal.Close() })
	d.stdin = terminal
	return keyboard
}

func TestATerminalIsAskedAboutAnOvertakenMessage(t *testing.T) {
	d := newDesk(t)
	d.overtake()
	keyboard := d.atTerminal()
	fmt.Fprintln(keyboard)
	assert.Contains(t, d.run(operate.ExitRefused, "resend", "old").err, "Resend it all the same? [y/N]")
	assert.EqualValues(t, 2, d.kafka.Count(d.topic))
	fmt.Fprintln(keyboard, "y")
	assert.Equal(t, "old: completed\n", d.run(0, "resend", "old", "--wait").out)
}
