package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
)

// MediaMTX is a real mediamtx process with its API, RTSP, RTMP and SRT on loopback.
type MediaMTX struct {
	*Process
	APIAddr, RTSPAddr, RTMPAddr, SRTAddr string
}

// StartMediaMTX starts the program at a path. Anyone may publish to any path, unless the further lines of its config say otherwise.
func StartMediaMTX(t TB, program, conf string) *MediaMTX {
	t.Helper()
	if _, err := os.Stat(program); err != nil {
		t.Fatalf("%v: `make servers` gets MediaMTX from conda-forge", err)
	}
	m, rtp := &MediaMTX{APIAddr: FreeAddr(t), RTSPAddr: FreeAddr(t), RTMPAddr: FreeAddr(t)}, freeUDPPorts(t, 3)
	m.SRTAddr = fmt.Sprint("127.0.0.1:", rtp+2)
	text := fmt.Sprintf("logLevel: error\napi: true\napiAddress: %s\nrtspAddress: %s\nrtmpAddress: %s\nsrtAddress: %s\n"+
		"rtspTransports: [udp, tcp]\nrtpAddress: 127.0.0.1:%d\nrtcpAddress: 127.0.0.1:%d\nhls: false\nwebrtc: false\npaths:\n  all_others:\n%s",
		m.APIAddr, m.RTSPAddr, m.RTMPAddr, m.SRTAddr, rtp, rtp+1, conf)
	file := filepath.Join(t.TempDir(), "mediamtx.yml")
	Must(t, os.WriteFile(file, []byte(text), 0o600))
	m.Process = NewProcess(t, func() bool { return accepts(m.APIAddr) }, program, file)
	m.Start()
	return m
}

// URL is that of a path, over RTSP.
func (m *MediaMTX) URL(path string) string { return "rtsp://" + m.RTSPAddr + "/" + path }

// freeUDPPorts returns an even port that is free with the next few, below those that probes and FreeAddr take.
func freeUDPPorts(t TB, n int) int {
	for range 1000 {
		first, free := 6000+4*rand.IntN(1000), 0
		for port := first; port < first+n; port++ {
			if socket, err := net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", port)); err == nil {
				socket.Close()
				free++
			}
		}
		if free == n {
			return first
		}
	}
	t.Fatalf("no free UDP ports on loopback")
	return 0
}
