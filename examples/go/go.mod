module example.com/multica-driver

go 1.19
