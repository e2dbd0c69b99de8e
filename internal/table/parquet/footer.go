package parquet

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/table/sheet"
)

// A file is "PAR1", its pages, the footer, the footer's size in 4 bytes, and "PAR1".
const (
	magic, encryptedMagic = "PAR1", "PARE"
	tailSize              = 8
	maxFooter             = 256 << 20
)

var (
	errEncrypted = sheet.Bad("it is encrypted")
	errNesting   = sheet.Over("its columns are nested more than %d deep", sheet.MaxNesting)
)

// damaged blames the file for a library's error, unless it is the disk's or has a kind already.
func damaged(where string, err error) error {
	if _, disk := errors.AsType[*fs.PathError](err); disk || fault.KindOf(err) != fault.Internal {
		return err
	}
	return sheet.Bad("%s is damaged: %.200s", where, err.Error())
}

func readFooter(f *os.File) (*metadata.FileMetaData, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	footer, err := footerBytes(f, info.Size())
	if err != nil {
		return nil, err
	}
	if err := checkSchema(footer); err != nil {
		return nil, damaged("its footer", err)
	}
	meta, err := metadata.NewFileMetaData(footer, nil)
	if err != nil {
		return nil, damaged("its footer", err)
	}
	if meta.IsSetEncryptionAlgorithm() {
		return nil, errEncrypted
	}
	meta.SetSourceFileSize(info.Size())
	return meta, checkGroups(meta, info.Size())
}

func footerBytes(f *os.File, size int64) ([]byte, error) {
	var head [len(magic)]byte
	var tail [tailSize]byte
	room := size - int64(len(head)+len(tail))
	if room < 0 {
		return nil, sheet.Bad("it is not Parquet: it has only %d bytes", size)
	}
	if _, err := f.ReadAt(head[:], 0); err != nil {
		return nil, err
	}
	if _, err := f.ReadAt(tail[:], size-tailSize); err != nil {
		return nil, err
	}
	n := int64(le.Uint32(tail[:]))
	switch {
	case string(tail[4:]) == encryptedMagic:
		return nil, errEncrypted
	case string(head[:]) != magic:
		return nil, sheet.Bad("it is not Parquet: it does not start with %s", magic)
	case string(tail[4:]) != magic:
		return nil, sheet.Bad("it is truncated: it does not end with %s", magic)
	case n > room:
		return nil, sheet.Bad("its footer is damaged: it claims %d of the file's %d bytes", n, size)
	case n > maxFooter:
		return nil, sheet.Over("its footer is larger than %d MiB", maxFooter>>20)
	}
	footer := make([]byte, n)
	_, err := f.ReadAt(footer, size-tailSize-n)
	return footer, err
}

// checkSchema bounds the schema before the library builds it. That recurses, and allocates
// by the counts that it is told, and Guard cannot catch a want of stack or memory.
func checkSchema(footer []byte) error {
	const schemaField, childrenField = 2, 5 // of FileMetaData and SchemaElement
	ctx := context.Background()
	p := thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(footer)}, nil)
	return readField(ctx, p, schemaField, thrift.LIST, func() error {
		_, n, err := p.ReadListBegin(ctx)
		if err != nil {
			return err
		}
		var open []int32 // how many children each enclosing group has yet to get
		for leaves := 0; n > 0; n-- {
			var children int32
			if err := readField(ctx, p, childrenField, thrift.I32, func() (err error) {
				children, err = p.ReadI32(ctx)
				return err
			}); err != nil {
				return err
			}
			if len(open) > 0 {
				open[len(open)-1]--
			}
			if children == 0 {
				leaves++
			}
			open = append(open, children)
			switch {
			case children < 0 || int(children) >= min(n, len(footer)):
				return errors.New("a group has more fields than the schema")
			case leaves > sheet.MaxColumns:
				return sheet.Over("it has more than %d columns", sheet.MaxColumns)
			case len(open) > 2*sheet.MaxNesting+2: // a list takes two groups; then the root and the leaf
				return errNesting
			}
			for len(open) > 0 && open[len(open)-1] == 0 {
				open = open[:len(open)-1]
			}
		}
		return nil
	})
}

// readField passes over a Thrift struct, and leaves one field of it to read.
func readField(ctx context.Context, p thrift.TProtocol, id int16, typ thrift.TType, read func() error) error {
	if _, err := p.ReadStructBegin(ctx); err != nil {
		return err
	}
	for {
		_, gotType, gotID, err := p.ReadFieldBegin(ctx)
		switch {
		case err != nil:
		case gotType == thrift.STOP:
			return p.ReadStructEnd(ctx)
		case gotID == id && gotType == typ:
			err = read()
		default:
			err = p.Skip(ctx, gotType)
		}
		if err != nil {
			return err
		}
	}
}

// checkGroups checks what the footer states of the rows.
func checkGroups(meta *metadata.FileMetaData, size int64) error {
	limit := sheet.Expanded(size)
	var rows, values, expanded int64
	within := func(sum *int64, n int64) bool {
		*sum += min(n, limit+1)
		return *sum <= limit
	}
	for g, group := range meta.RowGroups {
		if group.NumRows < 0 || len(group.Columns) != meta.Schema.NumColumns() {
			return sheet.Bad("row group %d is damaged: it has %d rows and %d of %d columns",
				g+1, group.NumRows, len(group.Columns), meta.Schema.NumColumns())
		}
		if !within(&rows, group.NumRows) {
			return sheet.Over("it has more than %d rows, the limit for its size", limit)
		}
		for i, chunk := range group.Columns {
			m := chunk.MetaData
			switch {
			case chunk.GetFilePath() != "":
				return sheet.Bad("its rows are in other files, such as %.100q", chunk.GetFilePath())
			case m == nil || pq.Type(m.Type) != meta.Schema.Column(i).PhysicalType():
				return sheet.Bad("%s is damaged: it is not of the schema's type", place(meta, g, i))
			case m.NumValues < 0 || m.TotalUncompressedSize < 0 || m.TotalCompressedSize < 0 || m.TotalCompressedSize > size:
				return sheet.Bad("%s is damaged: it has an impossible size", place(meta, g, i))
			case m.DataPageOffset < 0 || m.DataPageOffset > size:
				return sheet.Bad("%s is damaged: it lies outside the file", place(meta, g, i))
			case !within(&values, m.NumValues):
				return sheet.Over("it has more than %d values, the limit for its size", limit)
			case !within(&expanded, m.TotalUncompressedSize):
				return sheet.Over("it decompresses to more than %d bytes, the limit for its size", limit)
			}
			if _, err := compress.GetCodec(compress.Compression(m.Codec)); err != nil {
				return sheet.Bad("%s is compressed with %s, which is not supported", place(meta, g, i), m.Codec)
			}
		}
	}
	if rows != meta.NumRows {
		return sheet.Bad("its footer is damaged: it claims %d rows, and its row groups %d", meta.NumRows, rows)
	}
	return nil
}
