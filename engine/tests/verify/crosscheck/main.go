// A second reader of Postern's formats, built on Go's sumdb/note and sumdb/tlog.
//
//	crosscheck bundle KEY FILE              checks a bundle's trees and signatures
//	crosscheck growth KEY OLD_NOTE REQUEST  checks the proof in an add-checkpoint request
//	crosscheck sign PRIVATE_KEY_FILE TEXT   prints the note that Go would sign
package main

import (
	"archive/tar"
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func lines(text string) []string {
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

func hashes(texts []string) (all []tlog.Hash) {
	for _, text := range texts {
		all = append(all, must(tlog.ParseHash(text)))
	}
	return all
}

type checkpoint struct {
	origin string
	size   int64
	root   tlog.Hash
}

func open(text string, key note.Verifier) checkpoint {
	parts := lines(must(note.Open([]byte(text), note.VerifierList(key))).Text)
	return checkpoint{parts[0], must(strconv.ParseInt(parts[1], 10, 64)), must(tlog.ParseHash(parts[2]))}
}

type tree []tlog.Hash

func (stored tree) ReadHashes(indexes []int64) (found []tlog.Hash, _ error) {
	for _, index := range indexes {
		found = append(found, stored[index])
	}
	return found, nil
}

func unpack(path string) map[string]string {
	archive, members := tar.NewReader(must(os.Open(path))), map[string]string{}
	for header, err := archive.Next(); err != io.EOF; header, err = archive.Next() {
		members[must(header, err).Name] = string(must(io.ReadAll(archive)))
	}
	return members
}

func checkBundle(key note.Verifier, members map[string]string) {
	events, notes := lines(members["events.jsonl"]), lines(members["checkpoints"])
	var stored tree
	for index, event := range events {
		stored = append(stored, must(tlog.StoredHashes(int64(index), []byte(event), stored))...)
	}
	origin := key.Name() + "/run/" + hex.EncodeToString(stored[0][:16])
	var last checkpoint
	for at := 0; at < len(notes); at += 5 {
		last = open(strings.Join(notes[at:at+5], "\n")+"\n", key)
		if last.origin != origin || last.root != must(tlog.TreeHash(last.size, stored)) {
			log.Fatalf("the checkpoint of size %d does not match", last.size)
		}
	}
	head, signed, _ := strings.Cut(members["log.tlog-proof"], "\n\n")
	proof, runs := lines(head), open(signed, key)
	if last.size != int64(len(events)) || runs.origin != key.Name() {
		log.Fatal("the last checkpoint or the log's origin is wrong")
	}
	index := must(strconv.ParseInt(strings.TrimPrefix(proof[1], "index "), 10, 64))
	entry := tlog.RecordHash([]byte(fmt.Sprint(origin, " ", last.size, " ", last.root)))
	check(tlog.CheckRecord(hashes(proof[2:]), runs.size, runs.root, index, entry))
	fmt.Println(len(events), "records,", len(notes)/5, "checkpoints")
}

func checkGrowth(key note.Verifier, oldNote, request string) {
	head, signed, _ := strings.Cut(request, "\n\n")
	old, grown := open(oldNote, key), open(signed, key)
	check(tlog.CheckTree(hashes(lines(head)[1:]), grown.size, grown.root, old.size, old.root))
}

func main() {
	switch args := os.Args[2:]; os.Args[1] {
	case "bundle":
		checkBundle(must(note.NewVerifier(args[0])), unpack(args[1]))
	case "growth":
		checkGrowth(must(note.NewVerifier(args[0])), args[1], args[2])
	case "sign":
		signer := must(note.NewSigner(strings.TrimSpace(string(must(os.ReadFile(args[0]))))))
		fmt.Print(string(must(note.Sign(&note.Note{Text: args[1]}, signer))))
	default:
		log.Fatal("unknown command")
	}
}
