package config

import (
	"cmp"
	"errors"
	"net"
	"path/filepath"
	"regexp"
	"strings"
)

const etcdScheme = "etcd://"

// LedgerURL checks where a ledger is to be, and returns that in its usual form.
func LedgerURL(s string) (string, error) {
	switch lower := strings.ToLower(s); {
	case lower == "embedded":
		return lower, nil
	case regexp.MustCompile(`^(git\+)?(https?|etcd)://[^/]*@|://[^/@]*:[^/]*@`).MatchString(lower):
		return "", errors.New("holds a credential, which every host would store and show; use a git credential helper, or ledger_cert")
	case strings.HasPrefix(lower, "git+"):
		remote := s[len("git+"):]
		if strings.HasPrefix(remote, "-") || !strings.Contains(remote, ":") && !filepath.IsAbs(remote) || strings.ContainsAny(remote, "\n\x00") {
			return "", errors.New("has neither a git URL nor an absolute path after git+")
		}
		return "git+" + remote, nil
	case strings.HasPrefix(lower, etcdScheme):
		endpoints, prefix := EtcdURL(s)
		for _, endpoint := range endpoints {
			if host, _, _ := net.SplitHostPort(endpoint); host == "" {
				return "", errors.New("lacks a host; it is like etcd://one.example.com:2379,two.example.com:2379/muster")
			} else if _, err := address(1, 65535)(endpoint); err != nil {
				return "", err
			}
		}
		return etcdScheme + strings.Join(endpoints, ",") + strings.TrimSuffix(prefix, "/"), nil
	case strings.ContainsAny(s, ":/"):
		return "", errors.New("must start with git+ for a git remote, or with etcd://")
	}
	return "", errors.New("is not embedded, git+URL or etcd://HOST:PORT/PREFIX")
}

// EtcdURL returns the endpoints in a URL, and the prefix of its keys.
func EtcdURL(url string) (endpoints []string, prefix string) {
	hosts, path, _ := strings.Cut(url[len(etcdScheme):], "/")
	for host := range strings.SplitSeq(hosts, ",") {
		host = strings.TrimSpace(host)
		if _, _, err := net.SplitHostPort(host); err != nil {
			host = net.JoinHostPort(strings.Trim(host, "[]"), "2379")
		}
		endpoints = append(endpoints, host)
	}
	return endpoints, "/" + cmp.Or(strings.Trim(path, "/"), "muster") + "/"
}
