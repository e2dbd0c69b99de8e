package policy

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"varve.example/varve/internal/wire"
)

// The keys that a condition can test.
const (
	addressKey = "SourceIp"
	branchKey  = wire.BranchKey
)

// test is one key of one operator. A request without a value for the key fits
// no pattern, and so passes a negated test.
type test struct {
	fits     func(*Request) bool
	negated  bool
	ofBranch bool
}

func compileTest(operator, key string, values []string) (t test, err error) {
	if len(values) == 0 {
		return t, fmt.Errorf("%s has no values for %.80q", operator, key)
	}
	t.ofBranch = key == branchKey
	switch t.negated = strings.Contains(operator, "Not"); operator {
	case "IpAddress", "NotIpAddress":
		t.fits, err = addressTest(key, values)
	case "StringLike", "StringNotLike":
		t.fits, err = textTest(key, values)
	default:
		err = fmt.Errorf("the operator %.80q is none of IpAddress, NotIpAddress, StringLike and StringNotLike", operator)
	}
	return t, err
}

func addressTest(key string, values []string) (func(*Request) bool, error) {
	if key != addressKey {
		return nil, fmt.Errorf("an address operator tests %s, not %.80q", addressKey, key)
	}
	networks, err := ParseNetworks(values)
	return func(r *Request) bool { return networks.Contains(r.Address) }, err
}

func textTest(key string, values []string) (func(*Request) bool, error) {
	switch key {
	case branchKey:
		return func(r *Request) bool { return r.Branch != "" && matchAny(values, r.Branch) }, nil
	case addressKey:
		return func(r *Request) bool { return r.Address.IsValid() && matchAny(values, r.Address.String()) }, nil
	}
	return nil, fmt.Errorf("a string operator tests %s or %s, not %.80q", branchKey, addressKey, key)
}

// Networks is a set of IP addresses.
type Networks []netip.Prefix

// ParseNetworks reads addresses and CIDR blocks.
func ParseNetworks(texts []string) (networks Networks, _ error) {
	for _, text := range texts {
		network, err := netip.ParsePrefix(text)
		if one, oneErr := netip.ParseAddr(text); oneErr == nil {
			network, err = one.Prefix(one.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%.80q is neither an IP address nor a block such as 10.0.0.0/8", text)
		}
		if a := network.Addr(); a.Is4In6() && network.Bits() >= 96 {
			network = netip.PrefixFrom(a.Unmap(), network.Bits()-96)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// Contains reports whether the address is in the set.
func (n Networks) Contains(a netip.Addr) bool {
	a = a.Unmap().WithZone("")
	return slices.ContainsFunc(n, func(network netip.Prefix) bool { return network.Contains(a) })
}
