package main

func Example() {
	main()
	// Output:
	// The model here is scripted: its replies are fixed.
	// 2 message
	// 3 message
	// 4 started
	// 5 result
	// 6 message
	// 7 end
	// That is 5 words.
}
