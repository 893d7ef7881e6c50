package registry

import (
	"fmt"
	"strconv"
	"time"
)

// The environment's settings for a registry.
const (
	EnvUser     = "KSEG_REGISTRY_USER"
	EnvPassword = "KSEG_REGISTRY_PASSWORD"
	EnvToken    = "KSEG_REGISTRY_TOKEN"
	EnvTimeout  = "KSEG_REGISTRY_TIMEOUT"
)

// Access is how to reach a registry. A token is used in preference to a user.
type Access struct {
	User, Password, Token string
	// Timeout bounds each request, with the reading of its answer.
	Timeout time.Duration
}

// AccessFrom reads the settings with a function such as os.Getenv.
func AccessFrom(getenv func(string) string) (Access, error) {
	access := Access{getenv(EnvUser), getenv(EnvPassword), getenv(EnvToken), 10 * time.Second}
	text := getenv(EnvTimeout)
	if text == "" {
		return access, nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	var err error
	if access.Timeout, err = time.ParseDuration(text); err != nil || access.Timeout <= 0 {
		return access, fmt.Errorf("%s is %q, which is not a time such as 30s", EnvTimeout, getenv(EnvTimeout))
	}
	return access, nil
}
