/* A URL's login, query and fragment may each grant access, so none of them is ever shown. */

export const isUrl = (text: string): boolean => /^\s*[a-z][\w+.-]+:\/\//i.test(text);

/** By its text, so that it also serves for a URL that does not parse. */
export function shownUrl(url: string): string {
  return url.replace(/\/\/[^/]*@/, "//").replace(/[?#].*/s, "");
}

/** For someone else's message, which may quote a URL that we never saw, such as a redirect's. */
export function withShownUrls(text: string): string {
  return text.replace(/\b[a-z][a-z\d+.-]{1,30}:\/\/\S*[^\s'"’>),.:]/gi, shownUrl);
}

export function parseHttpUrl(text: string): URL | undefined {
  return /^https?:\/\/\S+$/i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
}
