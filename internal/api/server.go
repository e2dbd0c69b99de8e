package api

import (
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"varve.example/varve/internal/auth"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

// followedVersion is the release of lakeFS whose API this is. Clients compare it
// as numbers to choose features.
const followedVersion = "1.84.0"

func (a *api) serverRoutes() {
	nothing := func(context.Context, *none) (*none, error) { return nil, nil }
	open(a, op{"GET", "/healthcheck", "healthCheck", "See that the server answers", 204}, nothing)
	open(a, op{"GET", "/setup_lakefs", "getSetupState", "Ask whether the server has its administrator", 200}, a.getSetupState)
	open(a, op{"POST", "/setup_lakefs", "setup", "Create the administrator of a server that was started with VARVE_SETUP_TOKEN", 200}, a.setup)
	open(a, op{"POST", "/setup_comm_prefs", "setupCommPrefs", "Does nothing: Varve sends no mail", 200}, nothing)
	open(a, op{"GET", "/auth/capabilities", "getAuthCapabilities", "Ask what a login page may offer", 200},
		func(context.Context, *none) (*reply[wire.AuthCapabilities], error) {
			return replyWith(wire.AuthCapabilities{}), nil
		})

	version := wire.VersionConfig{Version: followedVersion, VarveVersion: a.Version}
	constant(a, op{"GET", "/config", "getConfig", "Get what clients need to know about the server", 200}, func() wire.Config {
		return wire.Config{Version: version, Storage: a.storageConfig(), Others: []wire.StorageConfig{}}
	})
	constant(a, op{"GET", "/config/version", "getLakeFSVersion", "Get the server's version", 200}, func() wire.VersionConfig { return version })
	constant(a, op{"GET", "/config/storage", "getStorageConfig", "Get what the store offers", 200}, a.storageConfig)
	constant(a, op{"GET", "/usage-report/summary", "getUsageReportSummary", "Get an empty report: Varve keeps no count of usage", 200},
		func() wire.UsageReport { return wire.UsageReport{Reports: []struct{}{}} })
	route(a, op{"POST", wire.BackupPath, "createBackup", "Download what the store lacks: users, keys, the audit log and uncommitted changes", 200}, a.backup)
	route(a, op{"POST", "/statistics", "postStatsEvents", "Does nothing: Varve has no telemetry", 204},
		func(context.Context, *service.Session, *none) (*none, error) { return nil, nil })
}

// constant serves o with what every known caller may see.
func constant[B any](a *api, o op, body func() B) {
	route(a, o, func(context.Context, *service.Session, *none) (*reply[B], error) { return replyWith(body()), nil })
}

func (a *api) storageConfig() wire.StorageConfig {
	const schemes = "^(local|s3|gs|azblob|https)://"
	scheme, address := a.service.Cloud()
	kind := map[string]string{"": "local", "s3": "s3", "gs": "gs", "azblob": "azure"}[scheme]
	if kind == "local" || kind == "azure" { // the Python SDK refuses to send azblob://
		address = "local://"
	}
	return wire.StorageConfig{
		Type: kind, NamespaceExample: address + "example", NamespacePattern: schemes, NamespacePrefix: address,
		Presign: !a.NoPresign, PresignUI: !a.NoPresign, PresignMultipart: !a.NoPresign,
		Import: a.service.CanImport(), ImportPattern: schemes,
	}
}

func (a *api) backup(ctx context.Context, s *service.Session, _ *none) (*huma.StreamResponse, error) {
	return a.stream(func(w http.ResponseWriter, r *http.Request) error {
		return httpio.Send(w, r, a.Log, http.StatusOK, http.Header{"Content-Type": {"application/octet-stream"}}, -1, func(out io.Writer) error { return s.Backup(ctx, out) })
	}), nil
}

func (a *api) getSetupState(ctx context.Context, _ *none) (*reply[wire.SetupState], error) {
	state := wire.SetupState{State: "initialized", OIDCEnabled: a.service.HasProvider(), Login: wire.LoginConfig{
		RBAC: "internal", LogoutURL: wire.Base + logoutPath, CookieNames: []string{httpio.KeyCookie, httpio.SSOCookie},
	}}
	if state.OIDCEnabled {
		state.Login.LoginURL = wire.Base + wire.LoginPath
	}
	done, err := a.service.IsSetUp(ctx)
	if !done {
		state.State = "not_initialized"
	}
	return replyWith(state), err
}

type setupInput struct {
	Authorization string `header:"Authorization" doc:"Bearer, and the server's VARVE_SETUP_TOKEN."`
	Body          wire.Setup
}

func (a *api) setup(ctx context.Context, in *setupInput) (*reply[wire.Credentials], error) {
	var given *auth.Key
	if k := in.Body.Key; k != nil {
		given = &auth.Key{ID: k.AccessKeyID, Secret: k.SecretAccessKey}
	}
	token, _ := httpio.Bearer(in.Authorization)
	return replyOf(toCredentials)(a.service.SetUp(ctx, token, in.Body.Username, given))
}
