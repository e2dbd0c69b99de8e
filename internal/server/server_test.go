package server_test

import (
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"varve.example/varve/internal/check"
	"varve.example/varve/internal/oidc"
	"varve.example/varve/internal/server"
	"varve.example/varve/internal/server/servertest"
)

const objects = "/api/v1/repositories/lake/branches/main/objects?path="

// send makes a request as the administrator, and returns status, id and body.
func send(t *testing.T, method, url string, body io.Reader) (int, string, string) {
	t.Helper()
	req := check.Value(http.NewRequestWithContext(t.Context(), method, url, body))(t)
	req.SetBasicAuth(servertest.KeyID, servertest.Secret)
	req.Header.Set("Expect", "100-continue") // so that a body is read only once its handler runs
	resp, err := http.DefaultClient.Do(req)
	check.OK(t, err)
	defer resp.Body.Close()
	return resp.StatusCode, resp.Header.Get("X-Request-Id"), string(check.Value(io.ReadAll(resp.Body))(t))
}

func expect(t *testing.T, want int, method, url, body string) string {
	t.Helper()
	status, _, reply := send(t, method, url, strings.NewReader(body))
	check.Equal(t, []any{url, status}, []any{url, want})
	return reply
}

func start(t *testing.T, c server.Config) servertest.Server {
	c.Data = t.TempDir()
	s := servertest.StartWith(t, c)
	expect(t, 201, "POST", s.URL+"/api/v1/repositories", `{"name": "lake"}`)
	return s
}

func TestMetricsCountRequestsAndNameNoData(t *testing.T) {
	s := start(t, server.Config{})
	expect(t, 201, "POST", s.URL+objects+"private", "12345")
	expect(t, 404, "GET", s.URL+"/api/v1/private", "")
	expect(t, 400, "GET", s.URL+"/lake/main/private", "")
	metrics := expect(t, 200, "GET", s.URL+"/metrics", "")
	for _, line := range []string{
		`varve_requests_total{code="201",protocol="rest",route="uploadObject"} 1`, `varve_requests_total{code="404",protocol="rest",route="unknown"} 1`,
		`varve_requests_total{code="400",protocol="s3",route="GetObject"} 1`, `varve_request_bytes_total{protocol="rest"} 21`,
		`varve_request_duration_seconds_count{protocol="rest",route="uploadObject"} 1`, "varve_journal_failing 0", "go_goroutines",
	} {
		check.Equal(t, []any{line, strings.Contains(metrics, line)}, []any{line, true})
	}
	check.Equal(t, regexp.MustCompile("private|lake|admin").FindString(metrics), "")
}

func TestTheLogHasRequestIDsAndNeitherItNorTheDiskHasSecrets(t *testing.T) {
	var log bytes.Buffer // read only once the server has stopped
	s := start(t, server.Config{Log: slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	_, id, _ := send(t, "POST", s.URL+objects+"a", nil)
	var got struct {
		Secret  string `json:"secret_access_key"`
		Token   string
		Address string `json:"physical_address"`
	}
	key := expect(t, 201, "POST", s.URL+"/api/v1/auth/users/admin/credentials", "")
	for _, reply := range []string{key, expect(t, 200, "POST", s.URL+"/api/v1/auth/login", key),
		expect(t, 200, "GET", s.URL+"/api/v1/repositories/lake/refs/main/objects/stat?path=a&presign=true", "")} {
		check.OK(t, json.Unmarshal([]byte(reply), &got))
	}
	expect(t, 200, "GET", got.Address, "")
	check.Equal(t, strings.Contains(expect(t, 400, "POST", s.URL+"/api/v1/auth/login", key[:len(key)-3]), got.Secret), false)
	s.Stop()

	check.Equal(t, regexp.MustCompile(`"route":"uploadObject".*"status":201.*"user":"admin".*"request_id":"`+id+`"`).Match(log.Bytes()), true)
	check.OK(t, filepath.WalkDir(s.Data, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			log.Write(check.Value(os.ReadFile(path))(t))
		}
		return err
	}))
	for _, secret := range []string{servertest.Secret, got.Secret, got.Token, got.Address[strings.Index(got.Address, "=")+1:]} {
		check.Equal(t, bytes.Contains(log.Bytes(), []byte(secret)), false)
	}
}

func TestStoppingReportsNotReadyAndLetsAnUploadFinish(t *testing.T) {
	s := start(t, server.Config{ShutdownDelay: time.Second})
	expect(t, 200, "GET", s.URL+"/_ready", "")
	body, upload := io.Pipe()
	go func() {
		_, _ = upload.Write([]byte("before "))
		go s.Stop()
		for status := http.StatusOK; status == http.StatusOK; {
			status, _, _ = send(t, "GET", s.URL+"/_ready", nil)
		}
		for { // until the port has closed
			resp, err := http.Get(s.URL + "/_health")
			if err != nil {
				break
			}
			_ = resp.Body.Close()
			time.Sleep(20 * time.Millisecond)
		}
		_, _ = upload.Write([]byte("and after"))
		_ = upload.Close()
	}()
	status, _, _ := send(t, "POST", s.URL+objects+"a", body)
	check.Equal(t, status, http.StatusCreated)
	s.Stop()
	s = servertest.StartWith(t, server.Config{Data: s.Data})
	check.Equal(t, expect(t, 200, "GET", s.URL+strings.Replace(objects, "branches", "refs", 1)+"a", ""), "before and after")
}

func TestResetAdminGivesTheOperatorTheirServerBack(t *testing.T) {
	s := start(t, server.Config{})
	expect(t, 201, "POST", s.URL+"/api/v1/auth/policies", `{"id": "none", "statement": [{"effect": "deny", "action": ["*"], "resource": "*"}]}`)
	expect(t, 201, "PUT", s.URL+"/api/v1/auth/users/admin/policies/none", "")
	for _, want := range []int{401, 200} {
		s.Stop()
		s = servertest.StartWith(t, server.Config{Data: s.Data, ResetAdmin: want == 200})
		expect(t, want, "GET", s.URL+"/api/v1/repositories/lake", "")
	}
	check.Equal(t, strings.Contains(expect(t, 200, "GET", s.URL+"/api/v1/audit?amount=1", ""), `"operation":"reset-administrator"`), true)
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, c := range map[string]server.Config{
		"--public-url":       {PublicURL: "https://example.com/varve"},
		"--trusted-proxy":    {TrustedProxies: []string{"proxy"}},
		"--import-from":      {ImportFrom: []string{"/no/such/folder"}},
		"different settings": {NamespaceAllow: []string{"s3://b/x?endpoint=http://127.0.0.1:1", "s3://b/y?endpoint=http://127.0.0.1:2"}},
		"VARVE_SETUP_TOKEN":  {SetupToken: "short"},
		"--oidc-client-id":   {OIDC: oidc.Config{Issuer: "https://id.test"}},
		"--oidc-group":       {OIDC: oidc.Config{Issuer: "https://id.test", ClientID: "varve", Groups: []string{"Viewers"}}},
	} {
		c.Data, c.Listen, c.Log = t.TempDir(), "127.0.0.1:0", slog.New(slog.DiscardHandler)
		if _, err := server.Start(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}

// hold starts a request whose handler is then reading its body, and returns a function that ends it with its status.
func hold(t *testing.T, url string) (finish func() int) {
	body, feed := io.Pipe()
	status := make(chan int)
	go func() {
		code, _, _ := send(t, "POST", url, body)
		status <- code
	}()
	check.Value(feed.Write([]byte("{")))(t)
	return func() int {
		check.OK(t, feed.Close())
		return <-status
	}
}

func TestAFullServerSaysToTryAgainAndStrangersTakeNoSeat(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{MaxRequests: 1})
	login := hold(t, s.URL+"/api/v1/auth/login")
	expect(t, 201, "POST", s.URL+objects+"a", "a")
	login()

	upload := hold(t, s.URL+objects+"slow")
	req := check.Value(http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+objects+"shed", strings.NewReader("x")))(t)
	req.SetBasicAuth(servertest.KeyID, servertest.Secret)
	resp, err := http.DefaultClient.Do(req)
	check.OK(t, err)
	defer resp.Body.Close()
	check.Equal(t, []any{resp.StatusCode, resp.Header.Get("Retry-After")}, []any{503, "1"})
	expect(t, 200, "GET", s.URL+"/_ready", "")
	check.Equal(t, upload(), 201)
	expect(t, 404, "GET", s.URL+"/api/v1/repositories/lake/refs/main/objects?path=shed", "")
}

func TestProfilesAreServedOnlyOnLoopback(t *testing.T) {
	c := server.Config{Data: t.TempDir(), Listen: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler)}
	for _, c.ProfileListen = range []string{":0", "no port"} {
		_, err := server.Start(t.Context(), c)
		check.Equal(t, err != nil && strings.Contains(err.Error(), "--profile-listen"), true)
	}
}

func TestNoPartOfTheDataFolderIsImportedWhereverItLies(t *testing.T) {
	data, place := t.TempDir(), t.TempDir()
	parts := []string{"kv", "store", "cache", "scratch", "tables", "search", "hooks"}
	for _, part := range parts {
		check.OK(t, os.Mkdir(filepath.Join(place, part), 0o700))
		check.OK(t, os.Symlink(filepath.Join(place, part), filepath.Join(data, part)))
	}
	s := servertest.StartWith(t, server.Config{Data: data, ImportFrom: []string{place}})
	expect(t, 201, "POST", s.URL+"/api/v1/repositories", `{"name": "lake"}`)
	importing := func(folder string) (int, string) {
		check.OK(t, os.MkdirAll(filepath.Join(place, folder), 0o700))
		status, _, reply := send(t, "POST", s.URL+"/api/v1/repositories/lake/branches/main/import", strings.NewReader(
			`{"paths": [{"type": "common_prefix", "path": "local://`+place+"/"+folder+`/", "destination": ""}], "commit": {"message": "Import"}}`))
		return status, reply
	}
	for _, part := range parts {
		if status, reply := importing(part); !strings.Contains(reply, "Varve's own data") {
			t.Errorf("an import of %s gave %d %s", part, status, reply)
		}
	}
	status, _ := importing("other")
	check.Equal(t, status, http.StatusAccepted)
}
