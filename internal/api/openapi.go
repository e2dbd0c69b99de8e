package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/wire"
)

func humaConfig(version string) huma.Config {
	config := huma.DefaultConfig("Varve", version)
	config.Info.Description = "Version control for data. The design of this API is lakeFS's; fields marked as Varve's own are additions."
	config.Servers = []*huma.Server{{URL: wire.Base}}
	config.CreateHooks, config.DocsPath, config.SchemasPath, config.OpenAPIPath = nil, "", "", ""
	config.AllowAdditionalPropertiesByDefault = true // lakeFS's clients send fields that Varve has no use for
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"basic":  {Type: "http", Scheme: "basic", Description: "An access key id and its secret."},
		"bearer": {Type: "http", Scheme: "bearer", Description: "The token of a login."},
		"cookie": {Type: "apiKey", In: "cookie", Name: httpio.KeyCookie},
	}
	config.Security = []map[string][]string{{"basic": {}}, {"bearer": {}}, {"cookie": {}}}
	return config
}

// describe serves the OpenAPI document, with the bodies that huma does not see
// because their handlers stream them.
func (a *api) describe() {
	open(a, op{"GET", "/openapi.json", "getOpenAPI", "Get this document", 200}, func(context.Context, *none) (*huma.StreamResponse, error) {
		return a.stream(func(w http.ResponseWriter, _ *http.Request) error {
			writeJSON(w, http.StatusOK, a.huma.OpenAPI())
			return nil
		}), nil
	})
	doc := a.huma.OpenAPI()
	schemaOf := func(value any) *huma.Schema { return doc.Components.Schemas.Schema(reflect.TypeOf(value), true, "") }
	bytes := &huma.Schema{Type: huma.TypeString, Format: "binary"}
	form := func(parts map[string]*huma.Schema, needed string) *huma.MediaType {
		return &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeObject, Properties: parts, Required: []string{needed}}}
	}
	raw := map[string]*huma.MediaType{"*/*": {Schema: bytes}}
	doc.Paths[presignedPath].Put.RequestBody = &huma.RequestBody{Content: raw}
	doc.Paths[branchPath+"/objects"].Post.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{
		"*/*":                 {Schema: bytes},
		"multipart/form-data": form(map[string]*huma.Schema{wire.AttributesPart: schemaOf(wire.ObjectAttributes{}), "content": bytes}, "content"),
	}}
	doc.Paths[branchPath+"/changesets"].Post.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
		"application/json":    {Schema: schemaOf(wire.ChangeSet{})},
		"multipart/form-data": form(map[string]*huma.Schema{"set": schemaOf(wire.ChangeSet{}), "file": {Type: huma.TypeArray, Items: bytes}}, "set"),
	}}
	doc.Paths[wire.BackupPath].Post.Responses["200"].Content = raw
	for _, download := range []*huma.Operation{doc.Paths[refPath+"/objects"].Get, doc.Paths[presignedPath].Get} {
		download.Responses["200"].Content = raw
		download.Responses["206"] = &huma.Response{Description: "The range that was asked for", Content: raw}
		download.Responses["304"] = &huma.Response{Description: "Not modified"}
	}
	doc.Paths[refPath+"/objects"].Get.Responses["302"] = &huma.Response{Description: "With presign, to the presigned URL"}
}
