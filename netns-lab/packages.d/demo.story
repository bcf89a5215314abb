git
microsocks
wireguard-go
wireguard-tools
