package s3

import (
	"cmp"
	"strings"

	"varve.example/varve/internal/repo"
	"varve.example/varve/internal/s3/checksum"
	"varve.example/varve/internal/s3/s3err"
	"varve.example/varve/internal/service"
)

func (r *request) uploadRef() repo.UploadRef {
	return repo.UploadRef{Branch: r.ref, Path: r.path, ID: r.query.Get("uploadId")}
}

// uploadChecksum sets the kind of checksum that a new upload is to have. Only
// CRCs can be joined into one of the whole object, and S3 lets CRC64NVME be no other.
func (r *request) uploadChecksum(u *repo.Upload) error {
	a, err := algorithmNamed(r.Header.Get("X-Amz-Checksum-Algorithm"))
	kind := strings.ToUpper(r.Header.Get("X-Amz-Checksum-Type"))
	switch {
	case err != nil || a == nil && kind == "":
		return err
	case a == nil:
		return s3err.InvalidRequest.New("The x-amz-checksum-type header can only be used with x-amz-checksum-algorithm.")
	}
	mayCompose := a.Name != "CRC64NVME"
	u.Algorithm, u.Composite = a.Name, kind != fullObject && mayCompose
	if kind != "" && kind != checksumType(u.Composite) || !u.Composite && !a.IsCRC() {
		return s3err.InvalidRequest.New("The %.40s checksum type cannot be used with the %s checksum algorithm.", kind, a.Name)
	}
	return nil
}

func createUpload(r *request) (err error) {
	u := &repo.Upload{UploadRef: r.uploadRef()}
	u.Attributes, err = r.attributes()
	if err = cmp.Or(err, r.uploadChecksum(u)); err != nil {
		return err
	}
	if err := r.write(func(w *service.Writer) error { return w.StartUpload(r.ctx, u) }); err != nil {
		return err
	}
	if u.Algorithm != "" {
		r.w.Header().Set("X-Amz-Checksum-Algorithm", u.Algorithm)
		r.w.Header().Set("X-Amz-Checksum-Type", checksumType(u.Composite))
	}
	return r.reply("InitiateMultipartUploadResult", func(d *document) {
		d.text("Bucket", r.bucket)
		d.text("Key", r.key)
		d.text("UploadId", u.ID)
	})
}

func uploadPart(r *request) error {
	number, err := r.partNumber()
	if err != nil {
		return err
	}
	w, err := r.writer()
	if err != nil {
		return err
	}
	u, err := w.Upload(r.ctx, r.uploadRef())
	if err != nil {
		return err
	}
	if _, copies := r.Header[copySourceHeader]; copies {
		return copyPart(r, w, u, number)
	}
	in, uploadErr := r.upload()
	sums, err := r.digests()
	if err = cmp.Or(uploadErr, err); err != nil {
		return err
	}
	if wanted := checksum.Named(u.Algorithm); sums.algorithm == nil {
		sums.algorithm = wanted
	} else if wanted != nil && wanted != sums.algorithm {
		return s3err.InvalidRequest.New("Checksum type mismatch: the upload has %s, and the part %s.", wanted.Name, sums.algorithm.Name)
	}
	p, err := w.PutPart(r.ctx, u, number, sums.body(in), r.payload.Length)
	if err != nil {
		return err
	}
	if setETag(r.w.Header(), p.ETag()); p.Algorithm != "" {
		r.w.Header().Set(checksum.HeaderPrefix+p.Algorithm, encodeSum(p.Sum))
	}
	return nil
}

func abortUpload(r *request) error {
	w, err := r.writer()
	if err != nil {
		return err
	}
	return r.noContent(w.AbortUpload(r.ctx, r.uploadRef()))
}

// upload writes what both listings say about an upload.
func (d *document) upload(u *repo.Upload) {
	d.text("UploadId", u.ID)
	d.user("Initiator", u.Initiator)
	d.user("Owner", u.Initiator)
	d.text("StorageClass", storageClass(u.Attributes))
	if u.Algorithm != "" {
		d.text("ChecksumAlgorithm", u.Algorithm)
		d.text("ChecksumType", checksumType(u.Composite))
	}
}

func listParts(r *request) error {
	limit, limitErr := r.number("max-parts", maxKeys)
	after, afterErr := r.number("part-number-marker", 0)
	reader, err := r.reader()
	if err = cmp.Or(limitErr, afterErr, err); err != nil {
		return err
	}
	limit = min(limit, maxKeys)
	u, parts, more, err := reader.Parts(r.ctx, r.uploadRef(), after, limit)
	if err != nil {
		return err
	}
	return r.reply("ListPartsResult", func(d *document) {
		d.text("Bucket", r.bucket)
		d.text("Key", r.key)
		d.upload(u)
		d.count("PartNumberMarker", after)
		if len(parts) > 0 {
			d.count("NextPartNumberMarker", parts[len(parts)-1].Number)
		}
		d.count("MaxParts", limit)
		d.flag("IsTruncated", more && limit > 0)
		for _, p := range parts {
			d.within("Part", func() {
				d.count("PartNumber", p.Number)
				d.time("LastModified", p.Modified)
				d.etag(p.ETag())
				d.size("Size", p.Size)
				d.partChecksum(&p)
			})
		}
	})
}

func listUploads(r *request) error {
	l, listErr := r.listing("max-uploads", "key-marker")
	reader, err := r.reader()
	if err = cmp.Or(listErr, err); err != nil {
		return err
	}
	afterID := r.query.Get("upload-id-marker")
	if l.After == "" {
		afterID = "" // S3 ignores it then
	}
	uploads, more, err := reader.Uploads(r.ctx, l.Page, afterID)
	if err != nil {
		return err
	}
	return r.reply("ListMultipartUploadsResult", func(d *document) {
		l.echo(d, "Bucket", "MaxUploads", more && l.Limit > 0)
		d.text("KeyMarker", l.encode(l.After))
		d.text("UploadIdMarker", afterID)
		if len(uploads) > 0 {
			last := uploads[len(uploads)-1]
			d.text("NextKeyMarker", l.encode(last.Key))
			d.text("NextUploadIdMarker", cmp.Or(last.Upload, &repo.Upload{}).ID)
		}
		for _, u := range uploads {
			if u.Upload != nil {
				d.within("Upload", func() {
					d.text("Key", l.encode(u.Key))
					d.upload(u.Upload)
					d.time("Initiated", u.Started)
				})
			}
		}
		for _, u := range uploads {
			if u.Upload == nil {
				l.commonPrefix(d, u.Key)
			}
		}
	})
}
