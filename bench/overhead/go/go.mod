module encode

go 1.27

require github.com/google/pprof v0.0.0-20261213200306-ca7c90aa472b
