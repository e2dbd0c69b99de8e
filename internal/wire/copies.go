package wire

// File is a line of the list of a commit's files, or of those that differ from another's. Varve's own.
type File struct {
	Path string `json:"path,omitempty"`
	Size int64  `json:"size,omitempty"`
	// ID is equal only for equal bytes.
	ID         string `json:"id,omitempty"`
	MD5        string `json:"md5,omitempty"`
	Executable bool   `json:"executable,omitempty"`
	// Plain means that the server must read all of it to list its chunks.
	Plain   bool `json:"plain,omitempty"`
	Removed bool `json:"removed,omitempty"`
}

// ExecutableKey is the key of the metadata that marks a file as executable, with the value "true".
const ExecutableKey = "varve-executable"

// The bytes of a chunk's record, which is its size (4 bytes, big-endian) and then its SHA-256; and the most that a chunk has.
const (
	ChunkRecord = 4 + 32
	MaxChunk    = 256 << 10
)

// MaxBatch is the most paths in a request for many objects. Each object in the reply follows its size, and each
// refusal, as a BatchError, the negative of its size. Those have 8 bytes, big-endian.
const MaxBatch = 2000

// MaxBatched is the most bytes of one object in such a reply.
const MaxBatched = 4 << 20

// BatchError is why one object of a batch is not sent.
type BatchError struct {
	Error
	Status int `json:"status"`
}

// Sampling asks for a part of a commit. Varve's own.
type Sampling struct {
	Share  int64  `json:"share" doc:"In parts per million."`
	Prefix string `json:"prefix,omitempty"`
}

// Draft asks to store changes without committing them. Varve's own.
type Draft struct {
	Base    string     `json:"base"`
	Puts    []DraftPut `json:"puts,omitempty" doc:"Their bytes follow as one form part each, in this order."`
	Deletes []string   `json:"deletes,omitempty"`
	Joins   []string   `json:"joins,omitempty" doc:"Earlier drafts on the same base, whose changes it has too."`
	Sample  *Sampling  `json:"sample,omitempty" doc:"The sample of the base that the joined drafts were made in."`
}

// DraftPut is an object in a draft. It keeps the attributes of the one that it replaces.
type DraftPut struct {
	Path       string  `json:"path"`
	Executable bool    `json:"executable,omitempty"`
	New        bool    `json:"new,omitempty" doc:"Refuse it if the base has the path."`
	Alone      bool    `json:"alone,omitempty" doc:"Refuse it if the base has a folder of that path, or a file above it."`
	MD5        string  `json:"md5,omitempty" doc:"Of all its bytes, in base64."`
	Pieces     []Piece `json:"pieces,omitempty" doc:"What it is put together from, if not just its part."`
}

// Piece is a stretch of an object that the repository has, or without a ref the next bytes of a form's part.
type Piece struct {
	Ref    string `json:"ref,omitempty"`
	Path   string `json:"path,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	Length int64  `json:"length"`
}

// DraftCommit asks to commit a draft. Varve's own.
type DraftCommit struct {
	Note
	Resolution
	AllowEmpty bool `json:"allow_empty,omitempty"`
	Force
}
