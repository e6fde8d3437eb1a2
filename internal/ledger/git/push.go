package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	errInDoubt = errors.New("its answer was lost")

	tooFast    = regexp.MustCompile(`(?i)error: 429|HTTP(/\S+)? 429|too many requests|rate.?limit|slow down`)
	retryAfter = regexp.MustCompile(`(?i)Recv header: retry-after: *(\d+)`)
)

// push moves a ref of the remote if it is where it was. From "" makes it, and to "" deletes it.
func (l *Ledger) push(ctx context.Context, ref, from, to string) error {
	// Only its trace says whether git got as far as sending, and for how long a server wants it to wait.
	path := filepath.Join(l.config.Dir, "push.trace")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	defer os.RemoveAll(path)
	git := l.git.With("GIT_TRACE_PACKET="+path, "GIT_TRACE_CURL="+path, "GIT_TRACE_CURL_NO_DATA=1", "GIT_TRACE_REDACT=1")
	git.Patience = 0
	began := time.Now()
	out, err := git.Run(ctx, "push", "--porcelain", "--no-follow-tags", "--force-with-lease="+ref+":"+from, "--", l.config.Remote, to+":"+ref)
	if err == nil {
		l.update(func() { l.pace.pushed(time.Since(began)) })
		return nil
	}
	trace, unread := os.ReadFile(path)
	_, rejection, rejected := strings.Cut(out, "rejected] ")
	if rejected {
		rejection, _, _ = strings.Cut(rejection, "\n")
		err = fmt.Errorf("the push was rejected %s; %w", rejection, err)
	}
	if asked := retryAfter.FindSubmatch(trace); asked != nil || tooFast.MatchString(err.Error()) {
		seconds := 0
		if asked != nil {
			seconds, _ = strconv.Atoi(string(asked[1]))
		}
		l.update(func() {
			if l.pace.pause == 0 {
				l.config.Log.Warn("the ledger's remote has asked for fewer pushes", "cause", err)
			}
			l.pace.slowDown(time.Duration(seconds)*time.Second, time.Now())
		})
	}
	if sent := unread != nil || strings.Contains(string(trace), cmp.Or(to, from)+" "+ref); sent && !rejected && !strings.Contains(err.Error(), "429") {
		return fmt.Errorf("%w: %w", errInDoubt, err)
	}
	return err
}
