git
microsocks
