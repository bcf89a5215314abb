/* Prints the body at a URL, with libcurl's defaults. */
#include <curl/curl.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	CURL *curl = curl_easy_init();

	if (argc != 2 || !curl)
		return 2;
	curl_easy_setopt(curl, CURLOPT_URL, argv[1]);

	const CURLcode code = curl_easy_perform(curl);

	if (code != CURLE_OK)
		(void)fprintf(stderr, "%s\n", curl_easy_strerror(code));
	curl_easy_cleanup(curl);
	return code != CURLE_OK;
}
