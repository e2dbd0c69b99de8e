package rows

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"math/bits"
	"os"
	"slices"
	"strings"

	"varve.example/varve/internal/loop"
	"varve.example/varve/internal/table/sheet"
)

// keysInMemory is the bytes of hashes that a keySet holds before it writes them out.
var keysInMemory = 2 << 20

var seed = maphash.MakeSeed()

// keySet finds the keys that may be repeated, by their hashes. It gathers those, sorts each
// lot into parts, and then searches each part on its own.
type keySet struct {
	temp string
	// rising counts the first keys, of which each was above the one before. Those have no hashes yet.
	rising  int64
	last    []byte
	hashing bool

	lot   []uint64
	parts []byte // the last lot, sorted

	spill  *os.File
	offset int64
	lots   [][257]int64 // where each one's parts start in spill, and where it ends
}

func (k *keySet) close() {
	if k.spill != nil {
		_ = k.spill.Close() // its folder goes with the job
	}
}

// above orders keys so that whole numbers rise, whether they are text or 8 bytes.
func above(key, last []byte) bool {
	switch {
	case len(key) != len(last):
		return len(key) > len(last)
	case len(key) == 9 && key[0] == 9 && last[0] == 9:
		return binary.LittleEndian.Uint64(key[1:]) > binary.LittleEndian.Uint64(last[1:])
	}
	return string(key) > string(last)
}

func (k *keySet) add(key []byte) (err error) {
	if !k.hashing && above(key, k.last) {
		if k.rising++; len(key) == 9 && len(k.last) == 9 { // most keys, and worth the call that it saves
			*(*[9]byte)(k.last) = [9]byte(key)
		} else {
			k.last = append(k.last[:0], key...)
		}
		return nil
	}
	k.hashing = true
	if k.lot = append(k.lot, maphash.Bytes(seed, key)); len(k.lot) < keysInMemory/8 {
		return nil
	}
	if k.spill == nil {
		k.spill, err = os.CreateTemp(k.temp, "keys")
	}
	if k.sort(); err == nil {
		_, err = k.spill.Write(k.parts)
	}
	k.offset += int64(len(k.parts))
	return err
}

func (k *keySet) sort() {
	var starts [257]int64
	for _, hash := range k.lot {
		starts[hash>>56+1] += 8
	}
	for i := range 256 {
		starts[i+1] += starts[i]
	}
	k.parts = slices.Grow(k.parts[:0], 8*len(k.lot))[:8*len(k.lot)]
	next := starts
	for _, hash := range k.lot {
		binary.LittleEndian.PutUint64(k.parts[next[hash>>56]:], hash)
		next[hash>>56] += 8
	}
	for i := range starts {
		starts[i] += k.offset
	}
	k.lot, k.lots = k.lot[:0], append(k.lots, starts)
}

// part appends the hashes that start with a byte, once the last lot is sorted.
func (k *keySet) part(to []byte, first int) (_ []byte, err error) {
	for n := 0; n < len(k.lots) && err == nil; n++ {
		from, size := k.lots[n][first], int(k.lots[n][first+1]-k.lots[n][first])
		if n == len(k.lots)-1 {
			return append(to, k.parts[from-k.offset:][:size]...), nil
		}
		to = slices.Grow(to, size)[:len(to)+size]
		_, err = k.spill.ReadAt(to[len(to)-size:], from)
	}
	return to, err
}

// maxSuspects bounds the repeated hashes that are looked into. So many are no accident.
const maxSuspects = 10_000

func (k *keySet) suspects() (map[uint64]bool, error) {
	found := map[uint64]bool{}
	var table []uint64
	var part []byte
	k.sort()
	for first := range 256 {
		var err error
		if part, err = k.part(part[:0], first); err != nil {
			return nil, err
		}
		table = append(table[:0], make([]uint64, 1<<bits.Len(uint(len(part)/4)))...)
		for i, mask := 0, uint64(len(table)-1); i < len(part) && len(found) < maxSuspects; i += 8 {
			hash := binary.LittleEndian.Uint64(part[i:])
			at, mark := hash&mask, hash|1<<63 // all of a part start alike, and 0 is a free place
			for table[at] != 0 && table[at] != mark {
				at = (at + 1) & mask
			}
			if table[at] == mark {
				found[hash] = true
			}
			table[at] = mark
		}
	}
	return found, nil
}

// mustBeUnique reads the files again if some key may be repeated, to be sure and to say where.
func (l *layout) mustBeUnique(files []*file, keys *keySet) error {
	if !keys.hashing {
		return nil
	}
	var key []byte
	for i, left := 0, keys.rising; left > 0; i++ {
		err := sheet.Each(files[i], func(in *sheet.Row) error {
			if left--; left < 0 {
				return loop.ErrEnough
			}
			key = files[i].appendCells(key[:0], in, 0, len(l.Key))
			return keys.add(key)
		})
		if err != nil {
			return err
		}
	}
	suspects, err := keys.suspects()
	first := map[string]string{}
	for i := 0; i < len(files) && len(suspects) > 0 && err == nil; i++ {
		f := files[i]
		err = l.about(f, sheet.Each(f, func(in *sheet.Row) error {
			if key = f.appendCells(key[:0], in, 0, len(l.Key)); !suspects[maphash.Bytes(seed, key)] {
				return nil
			}
			if where, seen := first[string(key)]; seen {
				shown := strings.Join(l.keyOf(&row{file: f, cells: splitCells(key)}), ", ")
				return sheet.Bad("the key %s is at %s and again at %s", fmt.Sprintf("%.200q", shown), where, f.at(in.Line))
			}
			first[string(key)] = f.at(in.Line)
			return nil
		}))
	}
	return err
}

// CheckKey reads one version, and returns the names of its key's columns as it spells them.
type CheckKey struct {
	Table
	Name  string
	Files []Source
}

// Run refuses a key that is null or repeated.
func (k CheckKey) Run(ctx context.Context, temp string) (names []string, _ error) {
	l, err := openAll(k.Table, temp, []string{k.Name}, k.Files)
	if err == nil {
		err = l.match(nil)
	}
	if err != nil {
		return nil, err
	}
	for _, c := range l.columns[:len(l.Key)] {
		names = append(names, c.name)
	}
	sorted := l.newMap()
	defer sorted.Close()
	return names, l.align(ctx, sorted, func([]*row) bool { return true })
}
