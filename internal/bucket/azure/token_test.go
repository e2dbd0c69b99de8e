package azure

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	azservice "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/service"

	"varve.example/varve/internal/bucket"
	"varve.example/varve/internal/bucket/remote"
	"varve.example/varve/internal/check"
)

type fixedToken struct{}

func (fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: "token", ExpiresOn: time.Now().Add(time.Hour)}, nil
}

// withToken returns a container that handler serves, to a caller with an Entra identity.
func withToken(t *testing.T, handler http.HandlerFunc) bucket.Bucket {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	options := &azservice.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: server.Client()}}
	account := check.Value(azservice.NewClient(server.URL+"/account", fixedToken{}, options))(t)
	s := &service{name: "lake", account: account, container: account.NewContainerClient("lake"), token: fixedToken{}}
	return remote.New(s, bucket.Place{Scheme: bucket.Azure, Bucket: "lake"}, bucket.Patience, t.TempDir())
}

func TestAnIdentityPresignsWithOneDelegationKey(t *testing.T) {
	asked := 0
	b := withToken(t, func(w http.ResponseWriter, _ *http.Request) {
		asked++
		_, _ = io.WriteString(w, `<UserDelegationKey><SignedOid>oid</SignedOid><SignedTid>tid</SignedTid>
			<SignedStart>2030-01-01T00:00:00Z</SignedStart><SignedExpiry>2030-01-02T00:00:00Z</SignedExpiry>
			<SignedService>b</SignedService><SignedVersion>2020-12-06</SignedVersion><Value>a2V5</Value></UserDelegationKey>`)
	})
	for method, permissions := range map[string]string{http.MethodGet: "r", http.MethodPut: "cw"} {
		query := check.Value(url.Parse(check.Value(b.Presign(t.Context(), "key", method, time.Hour))(t)))(t).Query()
		check.Equal(t, []string{query.Get("skoid"), query.Get("sp"), query.Get("sr")}, []string{"oid", permissions, "b"})
	}
	check.Equal(t, asked, 1)

	b = withToken(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	_, err := b.Presign(t.Context(), "key", http.MethodGet, time.Hour)
	check.Is(t, err, bucket.ErrNoPresign)
}

// Azurite cannot copy a block, so this is all that shows the request.
func TestJoinCopiesBlocksWithinTheService(t *testing.T) {
	var got []string
	b := withToken(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead {
			w.Header().Set("ETag", `"pin"`)
			return
		}
		if got = append(got, r.URL.Query().Get("comp")); r.Header.Get("X-Ms-Copy-Source") != "" {
			got = append(got, r.Header.Get("X-Ms-Copy-Source-Authorization"), r.Header.Get("X-Ms-Source-If-Match"), r.Header.Get("X-Ms-Source-Range"))
		}
		w.WriteHeader(http.StatusCreated)
	})
	check.Value(b.Join(t.Context(), "joined", []bucket.Object{{Key: "part", Size: 10, Pin: "pin"}}))(t)
	check.Equal(t, got, []string{"block", "Bearer token", `"pin"`, "bytes=0-9", "blocklist"})
}
