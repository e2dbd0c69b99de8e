package wire

// ObjectStats describes an object or a common prefix.
type ObjectStats struct {
	Path            string            `json:"path"`
	PathType        string            `json:"path_type" enum:"object,common_prefix"`
	PhysicalAddress string            `json:"physical_address" doc:"With presign, a URL that needs no credentials."`
	AddressExpiry   int64             `json:"physical_address_expiry,omitempty"`
	Checksum        string            `json:"checksum" doc:"The ETag, unquoted: the MD5 of an object that was uploaded in one piece."`
	Mtime           int64             `json:"mtime"`
	SizeBytes       int64             `json:"size_bytes"`
	ContentType     string            `json:"content_type,omitempty"`
	Metadata        map[string]string `json:"metadata,omitzero" required:"false"`
}

// MetadataHeader and a key make a header that sets user metadata. A value
// that is not plain ASCII may be encoded as RFC 2047 says.
const MetadataHeader = "X-Lakefs-Meta-"

// AttributesPart names the part of an upload's form that may come before
// "content", with ObjectAttributes as JSON in place of the headers.
const AttributesPart = "attributes"

// ObjectAttributes is what a writer says about an object. Varve's own.
type ObjectAttributes struct {
	ContentType string            `json:"content_type,omitempty"`
	Metadata    map[string]string `json:"metadata,omitempty" doc:"Kept exactly as given."`
	Mtime       *int64            `json:"mtime,omitempty" doc:"In place of the time of writing."`
	Checksum    string            `json:"checksum,omitempty" doc:"The ETag that it had on another server, in place of its own. Needs fs:ImportHistory."`
}

// ObjectCopy asks for a copy within a repository.
type ObjectCopy struct {
	SrcPath    string            `json:"src_path"`
	SrcRef     string            `json:"src_ref,omitempty" doc:"The destination branch, if not given."`
	Attributes *ObjectAttributes `json:"attributes,omitempty" doc:"In place of the source's. Varve's own."`
	Force
}

// MetadataUpdate replaces an object's user metadata.
type MetadataUpdate struct {
	Set map[string]string `json:"set"`
}

// PathList names objects: up to 1,000 to delete, or up to MaxBatch to read.
type PathList struct {
	Paths []string `json:"paths"`
}

// ObjectError says why one object was not deleted.
type ObjectError struct {
	StatusCode int    `json:"status_code"`
	Message    string `json:"message"`
	Path       string `json:"path"`
}

// ObjectErrorList is the outcome of deleting many objects.
type ObjectErrorList struct {
	Errors []ObjectError `json:"errors" nullable:"false"`
}
