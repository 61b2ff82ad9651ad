package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Process is a program that can be stopped, killed, paused and started again. It ends with the test.
type Process struct {
	// Args and Env (added to this process's environment) apply from the next Start.
	Args, Env []string

	t       TB
	path    string
	logFile string
	// user is nil for this process's own.
	user   *syscall.Credential
	ready  func() bool
	cmd    *exec.Cmd
	exited chan struct{}
}

// NewProcess prepares a program. Start waits until ready reports true; ready may be nil.
func NewProcess(t TB, ready func() bool, path string, args ...string) *Process {
	p := &Process{t: t, path: path, Args: args, ready: ready, logFile: filepath.Join(t.TempDir(), "output.log")}
	t.Cleanup(p.Kill)
	return p
}

// Start runs the program and waits until it is ready.
func (p *Process) Start() {
	p.t.Helper()
	p.Launch()
	Eventually(p.t, filepath.Base(p.path)+" is ready", func() bool {
		if p.ready == nil || p.ready() {
			return true
		}
		if !p.Running() {
			p.t.Fatalf("%s exited while starting:\n%s", p.path, p.Output())
		}
		return false
	})
}

// Launch runs the program without waiting for it.
func (p *Process) Launch() {
	p.t.Helper()
	log, err := os.OpenFile(p.logFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	Must(p.t, err)
	defer log.Close()
	cmd, exited := exec.Command(p.path, p.Args...), make(chan struct{})
	cmd.Env = append(os.Environ(), p.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = dieWithParent()
	cmd.SysProcAttr.Credential = p.user
	Must(p.t, cmd.Start())
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // ExitCode reports the outcome.
		close(exited)
	}()
}

// Running reports whether the program has started and not exited.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// Signal sends a signal if the program is running.
func (p *Process) Signal(signal syscall.Signal) {
	if p.Running() {
		_ = p.cmd.Process.Signal(signal) // It may exit meanwhile.
	}
}

// Stop sends SIGTERM and waits for the exit.
func (p *Process) Stop() { p.end(syscall.SIGTERM) }

// Kill sends SIGKILL and waits for the exit.
func (p *Process) Kill() { p.end(syscall.SIGKILL) }

// Pause freezes the program with its connections open.
func (p *Process) Pause() { p.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.Signal(syscall.SIGCONT) }

func (p *Process) end(signal syscall.Signal) {
	p.t.Helper()
	if p.Running() {
		p.Signal(signal)
		p.Resume()
		p.ExitCode()
	}
}

// ExitCode waits for the program to exit. The code is -1 if a signal ended it.
func (p *Process) ExitCode() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s did not exit:\n%s", p.path, p.Output())
	}
	return p.cmd.ProcessState.ExitCode()
}

// PID is the process id of the latest start.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output is all that the program has printed, over all its starts.
func (p *Process) Output() string {
	output, err := os.ReadFile(p.logFile)
	Must(p.t, err)
	return string(output)
}
