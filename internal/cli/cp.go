package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"varve.example/varve/internal/client"
	"varve.example/varve/internal/display"
	"varve.example/varve/internal/transfer"
)

func (a *app) cpCommand() *cobra.Command {
	return a.transferCommand(&cobra.Command{
		Use:   "cp SOURCE... DEST",
		Short: "Upload, download or copy objects",
		Long: `Upload, download or copy objects. "-" is standard input or output.

A file goes into DEST if that ends in a slash or is a local folder. With -r, the
contents of the folder SOURCE go into the folder DEST. A copy within a repository
moves no bytes.`,
		Example: `  varve cp users.csv varve://lake/etl/raw/
  varve cp -r ./images varve://lake/etl/images/
  varve cp -r varve://lake/v1/images ./images
  gzip < log | varve cp - varve://lake/etl/log.gz`,
	}, &transfer.Transfer{}, "Copied")
}

func (a *app) mvCommand() *cobra.Command {
	return a.transferCommand(&cobra.Command{
		Use:   "mv SOURCE... DEST",
		Short: "Move or rename objects",
		Long: `Copy as cp does, and delete each source once its copy is safe.

A source that changed after it was copied is kept.`,
		Example: `  varve mv varve://lake/etl/a.csv varve://lake/etl/b.csv
  varve mv -r varve://lake/etl/incoming varve://lake/etl/raw/2026`,
	}, &transfer.Transfer{Move: true}, "Moved")
}

func (a *app) transferCommand(cmd *cobra.Command, t *transfer.Transfer, did string) *cobra.Command {
	f := cmd.Flags()
	f.BoolVarP(&t.Recursive, "recursive", "r", false, "take all that is in a folder")
	f.IntVarP(&t.Parallel, "parallel", "p", 16, "work on `N` objects at a time")
	f.StringVar(&t.Attributes.ContentType, "content-type", "", "the objects' `TYPE` (default: the source's, or application/octet-stream)")
	pairsFlag(cmd, &t.Attributes.Metadata, "meta", "give the objects the metadata `KEY=VALUE`, in place of the source's; repeatable")
	cmd.Args, cmd.ValidArgsFunction = arguments(2, many), a.completePlace
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := a.readTransfer(t, args); err != nil {
			return err
		}
		if t.Client, err = a.connect(); err != nil {
			return err
		}
		fromStdin, toStdout := t.Sources[0].Local == transfer.Stream, t.Dest.Local == transfer.Stream
		if t.Stdout = a.rawOut; fromStdin {
			t.Stdin = a.in()
		}
		// A bar would be drawn over whatever else is using the terminal.
		shared := fromStdin && a.inTerm || toStdout || a.json && a.outTerm
		p := newProgress(a.console, a.errTerm && !shared)
		t.Observer = p
		err = t.Run(cmd.Context())
		if p.stop(); p.finished > 0 {
			if err := t.NoteSources(cmd.Context()); err != nil {
				a.note("warning: the sources were not recorded: %s", escape(err.Error()))
			}
		}
		switch {
		case toStdout, err != nil && p.finished == 0:
		case a.json:
			p.results.close()
		default:
			a.note("%s %s (%s).", did, count(p.finished, "object"), display.Bytes(p.finishedBytes))
		}
		return err
	}
	return cmd
}

// readTransfer fills in t's places, and checks that they make sense together.
func (a *app) readTransfer(t *transfer.Transfer, args []string) (err error) {
	places := make([]transfer.Place, len(args))
	for i, arg := range args {
		if places[i], err = parsePlace(arg); err != nil {
			return err
		}
	}
	t.Sources, t.Dest = places[:len(places)-1], places[len(places)-1]
	stream := slices.Contains(args, transfer.Stream)
	switch {
	case !t.Dest.IsRemote() && slices.ContainsFunc(t.Sources, func(p transfer.Place) bool { return !p.IsRemote() }):
		return usagef("the source or the destination must start with %s", client.Scheme)
	case t.Recursive && len(t.Sources) > 1:
		return usagef("-r takes one source")
	case stream && (t.Recursive || t.Move || len(t.Sources) > 1):
		return usagef(`"-" is for cp of a single object`)
	case stream && t.Dest.IsRemote() && t.Dest.URI.IsFolder():
		return usagef("standard input has no name; give the object's whole path, not the folder %s", t.Dest)
	case t.Dest.Local == transfer.Stream && a.json:
		return usagef("the object and --json cannot both go to standard output")
	}
	if err := checkParallel(t.Parallel); err != nil {
		return err
	}
	return readAttributes(&t.Attributes, t.Dest)
}

func parsePlace(text string) (p transfer.Place, err error) {
	_, remote := client.CutScheme(text)
	// Else a slip such as varve:/lake or s3://lake would become a local folder.
	scheme, _, slip := strings.Cut(text, ":/")
	switch {
	case remote:
		p.URI, err = refOrPath.parse(text)
	case text == "" || slip && len(scheme) > 1 && !strings.Contains(scheme, "/"):
		err = usagef("%q is neither a local path nor of the form %s", text, refOrPath)
	default:
		p.Local = text
	}
	return p, err
}

// readAttributes puts metadata keys in lower case, as S3 does.
func readAttributes(a *client.Attributes, dest transfer.Place) error {
	if !dest.IsRemote() && (a.ContentType != "" || a.Metadata != nil) {
		return usagef("--content-type and --meta are for a destination that starts with %s", client.Scheme)
	}
	if !isSafe(a.ContentType) {
		return usagef("invalid --content-type %q: it holds a control character", a.ContentType)
	}
	lower := map[string]string{}
	for key, value := range a.Metadata {
		if lower[strings.ToLower(key)] = value; !client.IsHeaderKey(strings.ToLower(key)) {
			return usagef("invalid --meta key %q: use ASCII letters, digits, hyphens, dots and underscores", key)
		}
	}
	a.Metadata = lower
	return nil
}
