package cmd

import (
	"crypto/rsa"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"kseg/internal/logdir"
	"kseg/internal/store/tiered"
)

// requesterWord is the only value that the AWS command line takes for --request-payer.
const requesterWord = "requester"

// requestPayerValue is the pflag.Value of --request-payer. It sets *pays.
type requestPayerValue struct{ pays *bool }

func (f requestPayerValue) Set(text string) error {
	if *f.pays = text == requesterWord; !*f.pays {
		return errors.New("is not " + requesterWord)
	}
	return nil
}

func (requestPayerValue) String() string { return "" }
func (requestPayerValue) Type() string   { return "" }

// addRequestPayerFlag accepts --request-payer alone, or with its value after "=" or a space. pflag takes a value after a
// space for a path, so that value is removed from the arguments.
func addRequestPayerFlag(command *cobra.Command, pays *bool) {
	command.Flags().VarPF(requestPayerValue{pays}, "request-payer", "", "pay for the requests to a requester-pays bucket").NoOptDefVal = requesterWord
	completeWith(command, "request-payer", requesterWord)
	withoutWord := func(next func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
		if next == nil {
			return nil
		}
		return func(command *cobra.Command, args []string) error {
			if i := slices.Index(args, requesterWord); i >= 0 && *pays {
				args = slices.Concat(args[:i], args[i+1:])
			}
			return next(command, args)
		}
	}
	command.Args, command.RunE = withoutWord(command.Args), withoutWord(command.RunE)
}

// decryptionKeysFlag reads the file of each --decryption-key.
type decryptionKeysFlag struct{ keys tiered.Keys }

func (f decryptionKeysFlag) Set(text string) error {
	id, path, _ := strings.Cut(text, "=")
	if id == "" || path == "" {
		return errors.New("is not ID=FILE, with an id from the plug-in's encryption.key.pairs")
	}
	if f.keys[id] != nil {
		return errors.New("is a second key for that id")
	}
	key, err := readPrivateKey(path)
	if err != nil {
		return fmt.Errorf("cannot be used: %w", logdir.InputError(path, err))
	}
	f.keys[id] = key
	return nil
}

func readPrivateKey(path string) (*rsa.PrivateKey, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const maxKeyBytes = 1 << 20
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxKeyBytes), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	return tiered.ParseKey(text)
}

func (decryptionKeysFlag) String() string { return "" }
func (decryptionKeysFlag) Type() string   { return "value" }
