// Serves govmomi's vSphere simulator on a free loopback port, until its standard input closes.
// Debian packages the simulator as a library only, so the program around it is ours.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"flag"
	"io"
	"log"
	"net/url"
	"os"

	"github.com/vmware/govmomi/simulator"
	_ "github.com/vmware/govmomi/vapi/simulator"
)

func main() {
	esxi := flag.Bool("esxi", false, "be a standalone host instead of a vCenter")
	clusters := flag.Int("clusters", 1, "how many clusters the vCenter has")
	user := flag.String("user", "", "the only login that is accepted")
	password := flag.String("password", "", "its password")
	flag.Parse()

	model := simulator.ESX()
	if !*esxi {
		model = simulator.VPX()
		model.Cluster, model.Host, model.Pool, model.Portgroup = *clusters, 0, 1, 2
	}
	model.Machine, model.Datastore = 0, 2
	defer model.Remove()
	check(model.Create())

	model.Service.Listen = &url.URL{Host: "127.0.0.1:0", User: url.UserPassword(*user, *password)}
	model.Service.TLS = new(tls.Config)
	model.Service.RegisterEndpoints = true
	server := model.Service.NewServer()

	// The proxy in front serves the same test certificate, so that clients keep their TLS checks on.
	pair := server.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	check(err)
	check(json.NewEncoder(os.Stdout).Encode(map[string]string{
		"origin": "https://" + server.URL.Host,
		"cert":   string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})),
		"key":    string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}))

	_, err = io.Copy(io.Discard, os.Stdin)
	check(err)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
